# Example alerts for Prometheus. They take every box to be scraped as job="wireveil",
# and to share one seed and configuration.
groups:
  - name: wireveil
    rules:
      - alert: WireveilDown
        expr: up{job="wireveil"} == 0 or wireveil_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer; if it has stopped, no traffic crosses it"
      - alert: WireveilLinkDown
        # The link that failed, and not the one that wireveil holds down because of it.
        expr: wireveil_link_up == 0 unless wireveil_link_held == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.port }} link of {{ $labels.instance }} is down"
      - alert: WireveilLinkFlaps
        expr: increase(wireveil_link_losses_total[15m]) > 3
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.port }} link of {{ $labels.instance }} keeps going down"
      - alert: WireveilDrained
        expr: wireveil_drained == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has been drained for an hour; `wireveil status` says why"
      - alert: WireveilFailoverUnsafe
        expr: wireveil_failover_safe == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Open flows would not outlive a failure of {{ $labels.instance }}; `wireveil status` says why"
      - alert: WireveilSitesDisagree
        expr: max(wireveil_fingerprint) != min(wireveil_fingerprint)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: The boxes differ in seed, configuration or epoch, so replies can go astray
      - alert: WireveilFleetVersionsDiffer
        # Changes of lists are a few seconds apart, so two scrapes may well see two versions.
        expr: max(min_over_time(wireveil_fleet_version[2m])) > min(wireveil_fleet_version)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A site lacks a version that another has run for minutes; see `wireveil fleet status`
      - alert: WireveilFleetSiteBehind
        expr: wireveil_fleet_behind == 1 or wireveil_fleet_in_doubt == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has missed a change, or may have, so replies can go astray"
      - alert: WireveilFleetVersionRefused
        expr: wireveil_fleet_ok == 0 unless wireveil_fleet_behind == 1 unless wireveil_fleet_in_doubt == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} refuses the fleet's version, or cannot keep a copy of it"
      - alert: WireveilFleetCutOff
        expr: wireveil_fleet_connected == 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd, and would miss a change"
      - alert: WireveilKeysOverdue
        expr: time() - wireveil_epoch_end_time_seconds > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has not rotated: its seed has run out, or its clock is slow"
      - alert: WireveilKeysRunningOut
        expr: wireveil_keys_end_time_seconds - time() < 3 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has under three days of keys; export more, and reload"
      - alert: WireveilClockWrong
        expr: wireveil_clock_behind == 1 or wireveil_clock_synchronized == 0 or wireveil_clock_error_seconds > 0.1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} may rotate at another moment than the other boxes"
      - alert: WireveilClockStepped
        expr: wireveil_clock_steps > 0
        labels: {severity: ticket}
        annotations:
          summary: "Look-ups allow for two clocks on {{ $labels.instance }} until `wireveil reset-clock`"
      - alert: WireveilPoolLost
        expr: wireveil_lost_pools > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has stopped protecting a pool, and nobody has confirmed it"
      - alert: WireveilWorkerStuck
        expr: wireveil_old_keys_erased == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} can neither erase its old keys nor take new ones"
      - alert: WireveilRealAddressesLeave
        # Each rule alerts by itself. Leave out any that you use on purpose; the next alert has
        # exempt hosts, and the errors that routers send about them.
        expr: rate(wireveil_rule_exposed_packets_total{rule!~"exempt|error-source"}[5m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Packets leave {{ $labels.instance }} with a real pool address, as {{ $labels.rule }}"
      - alert: WireveilMuchIsExempt
        # Put your usual share for 0.05.
        expr: >
          sum by (instance) (rate(wireveil_rule_exposed_packets_total{rule=~"exempt|error-source"}[15m]))
          > 0.05 * sum by (instance) (rate(wireveil_packets_total{direction="out"}[15m]))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Over 5% of the packets that leave {{ $labels.instance }} are exempt"
      - alert: WireveilFewToHideAmong
        # Boxes may see the same subscribers, so the largest count is the safe one. An idle pool
        # has nobody to hide.
        expr: 0 < max by (pool) (wireveil_pool_active_subscribers) < 20
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pool }} has only {{ $value }} active subscribers; merge it with another pool"
      - alert: WireveilCannotWrite
        expr: increase(wireveil_write_failures_total[1h]) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write its archive or seed, and so may lose its pins"
      - alert: WireveilReloadRefused
        expr: wireveil_reload_ok == 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} refused a configuration, and runs the one before"
      - alert: WireveilPinsFull
        expr: rate(wireveil_packets_total{reason="unpinned"}[10m]) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Some flows through {{ $labels.instance }} will break at the next rotation"
      - alert: WireveilOverloaded
        expr: >
          sum by (instance) (rate(wireveil_port_packets_total{event=~"missed|unsent"}[5m]))
          > 0.001 * sum by (instance) (rate(wireveil_port_packets_total{event="received"}[5m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} drops packets for want of time; give it more cores"
