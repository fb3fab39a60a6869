"""What an operator can find and read in Temporal."""

import uuid

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Replayer

from domain import work
from domain.polling.tiers import Tier
from domain.work import names, wakeups
from scheduling import labels
from scheduling.client import DATA_CONVERTER
from simulator.ebay.market import Fault
from tests.dashboard.helpers import read, sign_in
from tests.events.helpers import announce, answering, put_endpoint
from tests.harness import eventually
from tests.shipments.helpers import OnEbay
from workflows.background import DeliverWorkflow
from workflows.channel_poll import ChannelPollWorkflow

SETTINGS = {
    "dashboard_url": "https://sooner.example/",
    "polling__first_retry_seconds": 0.01,
    "delivery__first_retry_seconds": 0.05,
}


@pytest.fixture
async def sooner(namespace, start):
    sooner = await start(**SETTINGS)
    await labels.register(sooner.temporal)
    await eventually(lambda: labels.are_registered(sooner.temporal))
    return sooner


async def found(sooner, query, count):
    async def listed():
        ids = {run.id async for run in sooner.temporal.list_workflows(query)}
        return len(ids) == count and [ids]

    return (await eventually(listed))[0]


async def details(sooner, id_):
    run = sooner.temporal.get_workflow_handle(id_)
    return (
        await run.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    ).current_details


async def tick(sooner):
    arguments = {"id": str(uuid.uuid4()), "task_queue": names.POLL_QUEUE}
    await sooner.temporal.execute_workflow(
        names.TIER_WORKFLOW, work.TierTick(Tier.ACTIVE), **arguments
    )


async def test_runs_are_found_by_whose_they_are_and_by_their_trouble(sooner, ebay, shopify):
    for key in ("well", "revoked"):
        await sooner.connect(key, customer="anna")
    ebay.revoke(ebay.refresh_token("revoked"))
    shopify.shop("frozen").shut_with = 402
    async with sooner.working():
        await tick(sooner)
        await sooner.connect_shop("frozen", customer='O\'Brien "B"')

        assert await found(sooner, "SoonerCustomer = 'anna'", 2) == {"poll-well", "poll-revoked"}
        assert await found(sooner, "SoonerTrouble IS NOT NULL", 2) == {
            "poll-revoked",
            "reconcile-frozen",
        }
        assert await found(sooner, "SoonerTrouble = 'failing' AND SoonerPlatform = 'shopify'", 1)
        told = await details(sooner, "reconcile-frozen")
        assert told.startswith("The stage subscriptions failed, and is tried again in 1 h")
        assert told.endswith("[Open in Sooner](https://sooner.example/channels/frozen)")
        assert "Stopped until the seller reconnects" in await details(sooner, "poll-revoked")
        await (well := sooner.temporal.get_workflow_handle("poll-well")).result()
        assert "Orders seen: 0." in await details(sooner, "poll-well")

    kinds = {event.event_type for event in (await well.fetch_history()).events}
    assert EventType.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES not in kinds
    assert "/channels/well" in await (await well.describe()).static_details()


async def test_a_poll_that_fails_is_marked_and_replays(sooner, ebay):
    await sooner.connect()
    ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 3)
    async with sooner.working():
        await sooner.visit()
        await found(sooner, "SoonerTrouble = 'failing' AND SoonerChannel = 'shop'", 1)
        with pytest.raises(WorkflowFailureError):
            await (run := sooner.temporal.get_workflow_handle("poll-shop")).result()

    replayer = Replayer(workflows=[ChannelPollWorkflow], data_converter=DATA_CONVERTER)
    await replayer.replay_workflow(await run.fetch_history())


async def test_a_poll_is_marked_while_it_waits_to_try_again(sooner, ebay):
    await sooner.connect()
    ebay.retry_after_seconds = 50
    ebay.faults["orders"].append(Fault.THROTTLED)
    async with sooner.working():
        await sooner.visit()

        query = "SoonerTrouble = 'failing' AND ExecutionStatus = 'Running'"
        assert await found(sooner, query, 1) == {"poll-shop"}


async def test_a_run_that_recovers_is_no_longer_among_those_in_trouble(sooner, receiver):
    await put_endpoint(sooner)
    receiver.answer = answering(500)
    async with sooner.working():
        await announce(sooner, "product:1")
        await found(sooner, "SoonerTrouble = 'failing'", 1)
        assert "500" in await details(sooner, "deliver-erp")
        receiver.answer = None
        await found(sooner, "SoonerTrouble = 'failing' AND ExecutionStatus != 'ContinuedAsNew'", 0)

    history = await sooner.temporal.get_workflow_handle("deliver-erp").fetch_history()
    await Replayer(workflows=[DeliverWorkflow], data_converter=DATA_CONVERTER).replay_workflow(
        history
    )


async def test_a_failed_shipment_s_run_says_why_and_leads_to_its_order(sooner):
    sold = await OnEbay(sooner).place()
    sold.cancel()
    async with sooner.working():
        await sold.put("<b>[x]")
        [id_] = await found(
            sooner, "SoonerTrouble = 'shipment_failed' AND SoonerCustomer = 'acme'", 1
        )
        told = await details(sooner, id_)

    assert ("has failed: The order has been cancelled." in told, "<b>" in told, "[x]" in told) == (
        True,
        False,
        False,
    )
    page = told.rpartition("https://sooner.example")[2].removesuffix(")")
    assert sold.order.order_id in await read(await sign_in(sooner), page)


async def test_where_they_may_not_be_registered_it_works_without_and_doctor_gives_the_command(
    namespace, start, ebay, monkeypatch
):
    async def refuse(*_, **__):
        raise RPCError("Not an operator.", RPCStatusCode.PERMISSION_DENIED, b"")

    sooner = await start()
    monkeypatch.setattr(type(sooner.temporal.operator_service), "add_search_attributes", refuse)
    assert (await sooner.command("schedules", "sync")).exit_code == 0
    await sooner.connect()
    ebay.revoke(ebay.refresh_token("shop"))

    async with sooner.working():
        await tick(sooner)
        assert (await sooner.temporal.get_workflow_handle("poll-shop").result())[
            "outcome"
        ] == "parked"

    told = (await sooner.command("doctor")).stdout
    assert "temporal operator search-attribute create" in " ".join(told.split())


@pytest.mark.parametrize(("setting", "registered"), [("true", True), ("false", False)])
async def test_sync_registers_them_unless_they_are_switched_off(
    namespace, start, monkeypatch, setting, registered
):
    monkeypatch.setenv("TEMPORAL_SEARCH_ATTRIBUTES", setting)
    sooner = await start()

    await sooner.command("schedules", "sync")

    listing = ListSearchAttributesRequest(namespace=namespace)

    async def is_as_set():
        known = await sooner.temporal.operator_service.list_search_attributes(listing)
        return ("SoonerTrouble" in known.custom_attributes) is registered

    await eventually(is_as_set)
    assert sooner.services.settings.temporal_search_attributes is registered


async def test_a_start_that_is_refused_for_its_attributes_goes_without(
    namespace, start, monkeypatch
):
    async def believed(_):
        return True

    sooner = await start()
    monkeypatch.setattr(labels, "are_registered", believed)
    await sooner.connect()

    assert await sooner.backend.signals.wake(wakeups.poll(work.ChannelRef("shop", "ebay")))
