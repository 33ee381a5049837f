# For `promtool test rules`.
rule_files: [../../deploy/alerts.yml]
tests:
  # The second site rotates a scrape late, and later disagrees for good.
  - interval: 1m
    input_series:
      - {series: 'wireveil_fingerprint{instance="a"}', values: 1 1 2x20}
      - {series: 'wireveil_fingerprint{instance="b"}', values: 1 1 1 2x5 3x14}
    alert_rule_test:
      - {eval_time: 6m, alertname: WireveilSitesDisagree}
      - eval_time: 14m
        alertname: WireveilSitesDisagree
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The boxes differ in seed, configuration or epoch, so replies can go astray
  # Versions keep coming, and the second site is scraped a version later; then it is cut off.
  - interval: 1m
    input_series:
      - {series: 'wireveil_fleet_version{instance="a"}', values: 2+4x20}
      - {series: 'wireveil_fleet_version{instance="b"}', values: 1+4x9 37x10}
      - {series: 'wireveil_fleet_in_doubt{instance="b"}', values: 0x9 1x10}
      - {series: 'wireveil_fleet_behind{instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: WireveilFleetVersionsDiffer}
      - eval_time: 14m
        alertname: WireveilFleetVersionsDiffer
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: A site lacks a version that another has run for minutes; see `wireveil fleet status`
      - eval_time: 14m
        alertname: WireveilFleetSiteBehind
        exp_alerts:
          - exp_labels: {severity: page, instance: b}
            exp_annotations:
              summary: b has missed a change, or may have, so replies can go astray
  - interval: 1m
    input_series:
      - {series: 'wireveil_lost_pools{instance="a"}', values: 0 0 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: WireveilPoolLost}
      - eval_time: 2m
        alertname: WireveilPoolLost
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: a has stopped protecting a pool, and nobody has confirmed it
  # An exempt router sends all along, and hides neither a new bypass nor a wide exemption.
  - interval: 1m
    input_series:
      - {series: 'wireveil_packets_total{instance="a", direction="out"}', values: 0+1000x90}
      - series: 'wireveil_rule_exposed_packets_total{instance="a", rule="exempt"}'
        values: 0+10x40 410+200x49
      - series: 'wireveil_rule_exposed_packets_total{instance="a", rule="bypass"}'
        values: 0x30 1x59
    alert_rule_test:
      - {eval_time: 29m, alertname: WireveilRealAddressesLeave}
      - eval_time: 32m
        alertname: WireveilRealAddressesLeave
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, rule: bypass}
            exp_annotations:
              summary: Packets leave a with a real pool address, as bypass
      - {eval_time: 40m, alertname: WireveilMuchIsExempt}
      - eval_time: 80m
        alertname: WireveilMuchIsExempt
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: Over 5% of the packets that leave a are exempt
  # One pool empties out, one is idle, and one is busy at the other box.
  - interval: 1m
    input_series:
      - {series: 'wireveil_pool_active_subscribers{instance="a", pool="x"}', values: 90x20 3x30}
      - {series: 'wireveil_pool_active_subscribers{instance="a", pool="y"}', values: 0x50}
      - {series: 'wireveil_pool_active_subscribers{instance="a", pool="z"}', values: 2x50}
      - {series: 'wireveil_pool_active_subscribers{instance="b", pool="z"}', values: 70x50}
    alert_rule_test:
      - {eval_time: 30m, alertname: WireveilFewToHideAmong}
      - eval_time: 40m
        alertname: WireveilFewToHideAmong
        exp_alerts:
          - exp_labels: {severity: ticket, pool: x}
            exp_annotations:
              summary: x has only 3 active subscribers; merge it with another pool
  # The inside link fails, and the outside one is held down for it.
  - interval: 1m
    input_series:
      - {series: 'wireveil_link_up{instance="a", port="inside"}', values: 1 1 0x5}
      - {series: 'wireveil_link_held{instance="a", port="inside"}', values: 0x7}
      - {series: 'wireveil_link_up{instance="a", port="outside"}', values: 1 1 0x5}
      - {series: 'wireveil_link_held{instance="a", port="outside"}', values: 0 0 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: WireveilLinkDown}
      - eval_time: 4m
        alertname: WireveilLinkDown
        exp_alerts:
          - exp_labels: {severity: page, instance: a, port: inside}
            exp_annotations:
              summary: The inside link of a is down
  # A peer's restart is no cause for an alert, and its absence is.
  - interval: 1m
    input_series:
      - {series: 'wireveil_failover_safe{instance="a"}', values: 1 0 1 0x8}
    alert_rule_test:
      - {eval_time: 6m, alertname: WireveilFailoverUnsafe}
      - eval_time: 9m
        alertname: WireveilFailoverUnsafe
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations:
              summary: Open flows would not outlive a failure of a; `wireveil status` says why
