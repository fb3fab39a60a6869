# A worker with a free slot is handed its workflow's activity without a trip through the queue.
system.enableActivityEagerExecution:
  - value: true
