"""Records and pure rules. Nothing here does I/O, and the time is an argument.

The modules by subject, as the folders of `db` have them. A new subject gets a folder here too.

    connections   channels, accounts, consents, addresses, portfolio
    polling       polls, tiers, adaptive, demand, stretching, waves, replay/
    sales         orders (a platform's copy), order_records (Sooner's record), verdicts, skipping,
                  units/, split_orders, order_filters, order_sheet, privacy
    shipping      shipments/
    inventory     inventory/
    intake        inbox, notices
    shops         products, product_records, reconciliation
    outbox        events, event_schemas, endpoints, deliveries, handovers
    monitoring    monitors, restocks, screen, titles
    quotas        budgets
    reporting     status, diagnosing, diagnosing_goods, findings, alerts, reports, story,
                  searching, listing, places, run_notes
    shared        platforms, work, values, errors, retries, retention, roles, headway
"""
