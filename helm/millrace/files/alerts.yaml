# docs/monitoring.md explains the series, and docs/runbook.md each value of the label `reason`.
groups:
  - name: millrace
    rules:
      - alert: MillraceBlocked
        expr: millrace_blocked{reason!~"source_unreachable|history_unreachable|zookeeper"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.destination }} has stopped: {{ $labels.reason }}."
          description: >-
            Nothing is skipped, and nothing more is delivered. Read the cause and the way out in the
            log or at /status, then follow the section {{ $labels.reason }} of docs/runbook.md.

      # These heal by themselves, so they get time for a restart or a failover.
      - alert: MillraceInterrupted
        expr: millrace_blocked{reason=~"source_unreachable|history_unreachable|zookeeper"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.destination }} has waited 5 minutes for a server: {{ $labels.reason }}."
          description: >-
            Bring back the server that the log names, or the route to it. Millrace then resumes by
            itself. See the section {{ $labels.reason }} of docs/runbook.md.

      # A cause that stops the whole destination has the two alerts above.
      - alert: MillraceOutputBlocked
        expr: >-
          millrace_output_blocked{reason!~"broker|target|source_unreachable|history_unreachable|zookeeper"} == 1
          unless on (namespace, job, destination, reason) millrace_blocked == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.destination }} has stopped: {{ $labels.reason }}."
          description: >-
            Nothing is skipped, and the other consumers go on. Read the cause at /status, then follow
            "When an output is blocked" and the section {{ $labels.reason }} of docs/runbook.md.

      - alert: MillraceOutputInterrupted
        expr: >-
          millrace_output_blocked{reason=~"broker|target|source_unreachable|history_unreachable|zookeeper"} == 1
          unless on (namespace, job, destination, reason) millrace_blocked == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Output {{ $labels.output }} of {{ $labels.destination }} has waited 5 minutes for a server:
            {{ $labels.reason }}.
          description: >-
            That server is out of reach, or refuses the output; /status has its words. The output
            resumes by itself. See the section {{ $labels.reason }} of docs/runbook.md.

      - alert: MillraceRowsSetAside
        expr: millrace_set_aside_rows > 0
        labels:
          severity: warning
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.destination }} lacks {{ $value }} rows that were set aside."
          description: >-
            List them with `millrace output rows`, remove the cause, and run `millrace output retry`.
            See "Rows that were set aside" in docs/runbook.md.

      - alert: MillraceNoLeader
        expr: >-
          max by (namespace, job, destination) (millrace_leader) == 0
          unless on (namespace, job, destination) millrace_paused == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No node leads {{ $labels.destination }}."
          description: >-
            Run `millrace status`. Check that ZooKeeper has a quorum, and read in each node's log
            why it does not take over.

      # A node that is gone has no series, so this looks at those it had in the last hour.
      - alert: MillraceNodeDown
        expr: up == 0 and on (job, instance) last_over_time(millrace_build_info[1h])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          description: >-
            Read the end of its log and start it again. It goes on from the stored cursors. In a
            cluster, check with `millrace status` that another node has taken over.

      - alert: MillraceZooKeeperUnreachable
        expr: millrace_zookeeper_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach ZooKeeper, so it can neither lead nor take over."
          description: Check the ensemble's quorum, and the route from this node to canal.zkServers.

      # Relative to the retention, since a consumer that keeps up never has more time than that.
      # A pause does not silence these two: the source purges all the same.
      - alert: MillracePurgeApproaching
        expr: >-
          millrace_time_to_purge_seconds
          < ignoring (client, output) group_left () 0.5 * (millrace_source_retention_seconds > 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Consumer {{ or $labels.output $labels.client }} of {{ $labels.destination }} has used half of the binlog's
            retention; {{ $value | humanizeDuration }} are left.
          description: >-
            Start, resume or speed up that consumer. If it is retired, remove it with
            `millrace cursor remove` or `millrace output remove`.

      - alert: MillracePurgeImminent
        expr: >-
          millrace_time_to_purge_seconds
          < ignoring (client, output) group_left () 0.1 * (millrace_source_retention_seconds > 0)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            In {{ $value | humanizeDuration }} the source may purge what consumer
            {{ or $labels.output $labels.client }} of {{ $labels.destination }} still needs.
          description: >-
            Raise binlog_expire_logs_seconds on the source now, then get the consumer going. After
            a purge its data has to be loaded again.

      - alert: MillraceReadingLags
        expr: >-
          millrace_lag_seconds{stage="read"} > 300
          and ignoring (stage) millrace_buffer_use_ratio < 0.5
          and ignoring (stage) millrace_consumer_active == 1
          unless ignoring (stage) millrace_output_paused == 1
          unless on (namespace, job, destination) millrace_paused == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.destination }} reads {{ $value | humanizeDuration }} behind its source,
            though the buffer of consumer {{ or $labels.output $labels.client }} has room.
          description: >-
            Check this node's CPU limit and its link to the source. A narrower
            canal.instance.filter.regex leaves less to decode.

      - alert: MillraceConsumerLags
        expr: >-
          millrace_lag_seconds{stage="acked"} > 300
          unless ignoring (stage) millrace_output_paused == 1
          unless on (namespace, job, destination) millrace_paused == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Consumer {{ or $labels.output $labels.client }} of {{ $labels.destination }} is
            {{ $value | humanizeDuration }} behind.
          description: >-
            If millrace_consumer_connected is 0, start the consumer, or remove a retired one with
            `millrace cursor`. Otherwise find out what slows its writes, or let it get larger batches.

      - alert: MillraceCursorNotStored
        expr: >-
          millrace_lag_seconds{stage="stored"} - ignoring (stage) millrace_lag_seconds{stage="acked"}
          > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The cursor of consumer {{ or $labels.output $labels.client }} of {{ $labels.destination }} is not being stored."
          description: >-
            A restart would repeat all that was acknowledged since. Check the log, the data folder's
            disk or ZooKeeper, and that the flush period is under two minutes.

      - alert: MillraceReplaying
        expr: increase(millrace_replays_total[15m]) > 10
        labels:
          severity: warning
        annotations:
          summary: "Consumer {{ or $labels.output $labels.client }} of {{ $labels.destination }} keeps getting batches again."
          description: It rolls back or disconnects before it acknowledges. Look in its log for the change that it fails on.

      - alert: MillraceReconnecting
        expr: increase(millrace_reconnects_total[15m]) > 5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.destination }} keeps losing the binlog connection of consumer {{ or $labels.output $labels.client }}."
          description: >-
            Read the cause in the log. Look for restarts of the source, a job that kills its
            sessions, or a proxy's idle timeout.

      - alert: MillraceSchemaDrift
        expr: millrace_schema_drift_tables > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} tables of {{ $labels.destination }} differ from the source."
          description: >-
            DDL has probably run with sql_log_bin off. See the difference with `millrace schema diff`,
            and correct it with `millrace schema set`.
