# Run with: promtool test rules rules_test.yaml
# Each alert must be silent just short of its threshold, and fire just past it.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="shop",instance="a"}', values: 1x4 0x20}
      - {series: 'outrigger_build_info{job="shop",instance="a",version="v1"}', values: 1x4 stale}
      - {series: 'up{job="database",instance="b"}', values: 0x25}
    alert_rule_test:
      - {alertname: OutriggerDown, eval_time: 6m, exp_alerts: []}
      - alertname: OutriggerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, instance: a}
            exp_annotations:
              summary: The sidecar does not answer, so it can neither deliver nor send its own alerts.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_dead_lettered_total{route="orders"}', values: 5000+10x9 5300x5}
    alert_rule_test:
      - {alertname: OutriggerDeadLetterSurge, eval_time: 9m, exp_alerts: []}
      - alertname: OutriggerDeadLetterSurge
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders}
            exp_annotations:
              summary: Route orders has made 100 or more dead letters in five minutes.
              command: outrigger dlq causes --route orders

  - interval: 1m
    input_series:
      - {series: 'outrigger_blocked_keys{route="orders"}', values: 0 1}
    alert_rule_test:
      - {alertname: OutriggerKeyBlocked, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerKeyBlocked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders}
            exp_annotations:
              summary: Dead letters of route orders hold later messages of their order keys.
              command: outrigger dlq list --route orders

  - interval: 1m
    input_series:
      - {series: 'outrigger_dead_letters{route="orders",class="poison"}', values: 9 9}
      - {series: 'outrigger_dead_letters{route="orders",class="conflict"}', values: 0 1}
    alert_rule_test:
      - {alertname: OutriggerDeadLetterClass, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerDeadLetterClass
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders, class: conflict}
            exp_annotations:
              summary: Route orders has dead letters of class conflict.
              command: outrigger dlq causes --route orders --class conflict

  - interval: 1m
    input_series:
      - {series: 'outrigger_oldest_dead_letter_age_seconds{route="orders",class="poison"}', values: 3600 3660}
      - {series: 'outrigger_oldest_dead_letter_age_seconds{route="orders",class="rejected"}', values: 3000 3060}
    alert_rule_test:
      - {alertname: OutriggerDeadLettersOld, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerDeadLettersOld
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders}
            exp_annotations:
              summary: Route orders has a dead letter older than an hour.
              command: outrigger dlq causes --route orders

  - interval: 1m
    input_series:
      - {series: 'outrigger_dead_letters{route="orders",class="poison"}', values: 600 600}
      - {series: 'outrigger_dead_letters{route="orders",class="rejected"}', values: 400 401}
    alert_rule_test:
      - {alertname: OutriggerDeadLettersMany, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerDeadLettersMany
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders}
            exp_annotations:
              summary: Route orders has more than 1,000 dead letters.
              command: outrigger dlq causes --route orders

  - interval: 1m
    input_series:
      - {series: 'outrigger_oldest_waiting_age_seconds{route="orders"}', values: 3600 3660}
    alert_rule_test:
      - {alertname: OutriggerWaitingTooLong, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerWaitingTooLong
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders}
            exp_annotations:
              summary: A message of route orders has waited for more than an hour.
              command: outrigger dlq list --route orders --state waiting --limit 20

  - interval: 1m
    input_series:
      - {series: 'outrigger_queue_age_seconds_bucket{route="orders",le="300"}', values: 0+100x15 1500x20}
      - {series: 'outrigger_queue_age_seconds_bucket{route="orders",le="900"}', values: 0+100x36}
      - {series: 'outrigger_queue_age_seconds_bucket{route="orders",le="+Inf"}', values: 0+100x36}
    alert_rule_test:
      - {alertname: OutriggerQueueLagging, eval_time: 24m, exp_alerts: []}
      - alertname: OutriggerQueueLagging
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders}
            exp_annotations:
              summary: Most messages of route orders are queued for more than five minutes before their first attempt.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_breaker_open{route="orders"}', values: 1 1 0 1 1 1}
    alert_rule_test:
      - {alertname: OutriggerBreakerOpen, eval_time: 4m, exp_alerts: []}
      - alertname: OutriggerBreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders}
            exp_annotations:
              summary: The consumer of route orders is unwell, so its messages wait.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_route_condition{route="orders",condition="disconnected"}', values: 1 1 0 1 1 1}
      - {series: 'outrigger_route_condition{route="mail",condition="paused"}', values: 1x5}
      - {series: 'outrigger_route_condition{route="refunds",condition="unhealthy"}', values: 1 1 0 1 1 1}
    alert_rule_test:
      - {alertname: OutriggerConsumerUnhealthy, eval_time: 4m, exp_alerts: []}
      - alertname: OutriggerConsumerUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, route: refunds, condition: unhealthy}
            exp_annotations:
              summary: The health check of route refunds fails, so its delivery is held.
              command: outrigger status
      - {alertname: OutriggerSourceDown, eval_time: 4m, exp_alerts: []}
      - alertname: OutriggerSourceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders, condition: disconnected}
            exp_annotations:
              summary: Route orders cannot read from its source.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_route_condition{route="orders",condition="paused"}', values: 1x60}
      - {series: 'outrigger_route_condition{route="mail",condition="running"}', values: 1x60}
    alert_rule_test:
      - {alertname: OutriggerRouteLeftStopped, eval_time: 59m, exp_alerts: []}
      - alertname: OutriggerRouteLeftStopped
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, route: orders, condition: paused}
            exp_annotations:
              summary: Route orders has been paused for an hour.
              command: outrigger audit list --route orders --action route --limit 5

  - interval: 1m
    input_series:
      - {series: 'outrigger_store_free_bytes{instance="a"}', values: 200 200 199 199}
      - {series: 'outrigger_store_min_free_bytes{instance="a"}', values: 100x3}
    alert_rule_test:
      - {alertname: OutriggerStoreNearlyFull, eval_time: 2m, exp_alerts: []}
      - alertname: OutriggerStoreNearlyFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The store's volume is nearly full; enlarge it before intake stops.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_store_writable{instance="a"}', values: 1 1}
      - {series: 'outrigger_store_free_bytes{instance="a"}', values: 100 99}
      - {series: 'outrigger_store_min_free_bytes{instance="a"}', values: 100 100}
    alert_rule_test:
      - {alertname: OutriggerStoreStopped, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerStoreStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: Intake has stopped, because the store is full or cannot write.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_config_refused{instance="a"}', values: 0 1x6}
    alert_rule_test:
      - {alertname: OutriggerConfigRefused, eval_time: 5m, exp_alerts: []}
      - alertname: OutriggerConfigRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The sidecar has refused its new config and runs an older one, which a restart would lose.
              command: outrigger status

  - interval: 1m
    input_series:
      - {series: 'outrigger_replays_stopped{instance="a"}', values: 0 1}
    alert_rule_test:
      - {alertname: OutriggerReplayStopped, eval_time: 0m, exp_alerts: []}
      - alertname: OutriggerReplayStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A replay has stopped itself.
              command: outrigger replay list

  - interval: 1m
    input_series:
      - {series: 'outrigger_audit_unshipped_entries{sink="webhook"}', values: 3 0 1x10}
    alert_rule_test:
      - {alertname: OutriggerAuditNotShipped, eval_time: 11m, exp_alerts: []}
      - alertname: OutriggerAuditNotShipped
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, sink: webhook}
            exp_annotations:
              summary: The audit log is not reaching its webhook sink; the sidecar's log says why.
              command: outrigger audit list --limit 20

  - interval: 1m
    input_series:
      - {series: 'outrigger_alerts_unsent{instance="a"}', values: 1 0 1x5}
    alert_rule_test:
      - {alertname: OutriggerAlertsNotSent, eval_time: 6m, exp_alerts: []}
      - alertname: OutriggerAlertsNotSent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: An owner's webhook does not take the sidecar's alerts; the sidecar's log has them, and says why.
              command: outrigger status

  # Replicas add up, skipped letters are no failures, and an idle route has no ratio.
  - interval: 1m
    input_series:
      - {series: 'outrigger_attempts_total{route="orders",instance="a",outcome="done"}', values: 0+60x10}
      - {series: 'outrigger_attempts_total{route="orders",instance="b",outcome="poison"}', values: 0+60x10}
      - {series: 'outrigger_attempts_total{route="idle",instance="a",outcome="done"}', values: 7x10}
      - {series: 'outrigger_replayed_letters_total{route="orders",result="recovered"}', values: 0+180x10}
      - {series: 'outrigger_replayed_letters_total{route="orders",result="failed"}', values: 0+60x10}
      - {series: 'outrigger_replayed_letters_total{route="orders",result="skipped"}', values: 0+600x10}
      - {series: 'outrigger_backpressure{route="orders",instance="a"}', values: 1x10}
      - {series: 'outrigger_backpressure{route="orders",instance="b"}', values: 3x10}
    promql_expr_test:
      - expr: route:outrigger_call_success:ratio_rate5m
        eval_time: 10m
        exp_samples: [{labels: 'route:outrigger_call_success:ratio_rate5m{route="orders"}', value: 0.5}]
      - expr: route:outrigger_replay_success:ratio_rate5m
        eval_time: 10m
        exp_samples: [{labels: 'route:outrigger_replay_success:ratio_rate5m{route="orders"}', value: 0.75}]
      - expr: route:outrigger_backpressure:avg2m
        eval_time: 10m
        exp_samples: [{labels: 'route:outrigger_backpressure:avg2m{route="orders"}', value: 2}]
