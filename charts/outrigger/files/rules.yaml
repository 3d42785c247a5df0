# Prometheus rules for Outrigger. The thresholds are the defaults of a route's own alerts.
groups:
  - name: outrigger.records
    rules:
      - record: route:outrigger_call_success:ratio_rate5m
        expr: |
          sum by (namespace, job, route) (rate(outrigger_attempts_total{outcome="done"}[5m]))
            / (sum by (namespace, job, route) (rate(outrigger_attempts_total[5m])) > 0)
      - record: route:outrigger_replay_success:ratio_rate5m
        expr: |
          sum by (namespace, job, route) (rate(outrigger_replayed_letters_total{result="recovered"}[5m]))
            / (sum by (namespace, job, route) (rate(outrigger_replayed_letters_total{result!="skipped"}[5m])) > 0)
      # The gauge is one moment's, so an autoscaler should read this average.
      - record: route:outrigger_backpressure:avg2m
        expr: avg by (namespace, job, route) (avg_over_time(outrigger_backpressure[2m]))

  # Each alert keeps its instance, since a replica's letters are in its own store.
  - name: outrigger.alerts
    rules:
      - alert: OutriggerDown
        expr: up == 0 and on (job, instance) last_over_time(outrigger_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The sidecar does not answer, so it can neither deliver nor send its own alerts.
          command: outrigger status
      - alert: OutriggerDeadLetterSurge
        expr: increase(outrigger_dead_lettered_total[5m]) >= 100
        labels: {severity: critical}
        annotations:
          summary: 'Route {{ $labels.route }} has made 100 or more dead letters in five minutes.'
          command: 'outrigger dlq causes --route {{ $labels.route }}'
      - alert: OutriggerKeyBlocked
        expr: outrigger_blocked_keys > 0
        labels: {severity: critical}
        annotations:
          summary: 'Dead letters of route {{ $labels.route }} hold later messages of their order keys.'
          command: 'outrigger dlq list --route {{ $labels.route }}'
      - alert: OutriggerDeadLetterClass
        expr: outrigger_dead_letters{class=~"unauthorized|conflict"} > 0
        labels: {severity: warning}
        annotations:
          summary: 'Route {{ $labels.route }} has dead letters of class {{ $labels.class }}.'
          command: 'outrigger dlq causes --route {{ $labels.route }} --class {{ $labels.class }}'
      - alert: OutriggerDeadLettersOld
        expr: max without (class) (outrigger_oldest_dead_letter_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: 'Route {{ $labels.route }} has a dead letter older than an hour.'
          command: 'outrigger dlq causes --route {{ $labels.route }}'
      - alert: OutriggerDeadLettersMany
        expr: sum without (class) (outrigger_dead_letters) > 1000
        labels: {severity: warning}
        annotations:
          summary: 'Route {{ $labels.route }} has more than 1,000 dead letters.'
          command: 'outrigger dlq causes --route {{ $labels.route }}'
      - alert: OutriggerWaitingTooLong
        expr: outrigger_oldest_waiting_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: 'A message of route {{ $labels.route }} has waited for more than an hour.'
          command: 'outrigger dlq list --route {{ $labels.route }} --state waiting --limit 20'
      - alert: OutriggerQueueLagging
        expr: histogram_quantile(0.5, rate(outrigger_queue_age_seconds_bucket[5m])) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Most messages of route {{ $labels.route }} are queued for more than five minutes before their first attempt.'
          command: outrigger status
      - alert: OutriggerBreakerOpen
        expr: outrigger_breaker_open == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The consumer of route {{ $labels.route }} is unwell, so its messages wait.'
          command: outrigger status
      - alert: OutriggerConsumerUnhealthy
        expr: outrigger_route_condition{condition="unhealthy"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The health check of route {{ $labels.route }} fails, so its delivery is held.'
          command: outrigger status
      - alert: OutriggerSourceDown
        expr: outrigger_route_condition{condition="disconnected"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Route {{ $labels.route }} cannot read from its source.'
          command: outrigger status
      - alert: OutriggerRouteLeftStopped
        expr: outrigger_route_condition{condition=~"paused|draining"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Route {{ $labels.route }} has been {{ $labels.condition }} for an hour.'
          command: 'outrigger audit list --route {{ $labels.route }} --action route --limit 5'
      - alert: OutriggerStoreNearlyFull
        expr: outrigger_store_free_bytes < 2 * outrigger_store_min_free_bytes
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The store's volume is nearly full; enlarge it before intake stops.
          command: outrigger status
      - alert: OutriggerStoreStopped
        expr: outrigger_store_writable == 0 or outrigger_store_free_bytes < outrigger_store_min_free_bytes
        labels: {severity: critical}
        annotations:
          summary: Intake has stopped, because the store is full or cannot write.
          command: outrigger status
      - alert: OutriggerConfigRefused
        expr: outrigger_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sidecar has refused its new config and runs an older one, which a restart would lose.
          command: outrigger status
      - alert: OutriggerReplayStopped
        expr: outrigger_replays_stopped > 0
        labels: {severity: warning}
        annotations:
          summary: A replay has stopped itself.
          command: outrigger replay list
      - alert: OutriggerAuditNotShipped
        expr: outrigger_audit_unshipped_entries > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The audit log is not reaching its {{ $labels.sink }} sink; the sidecar''s log says why.'
          command: outrigger audit list --limit 20
      - alert: OutriggerAlertsNotSent
        expr: outrigger_alerts_unsent > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An owner's webhook does not take the sidecar's alerts; the sidecar's log has them, and says why.
          command: outrigger status
