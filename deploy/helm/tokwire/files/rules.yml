# The thresholds are starting points: set the latency objectives to your own.
#
# The annotation "page" links to the live page of up to three proxies, at the upstream and the minutes that fired the alert.
# It takes the address from --web.external-url, or else from the target.
groups:
  # Buckets are summed over every proxy before a quantile is taken. Quantiles themselves cannot be merged.
  - name: tokwire.records
    rules:
      - record: model_le:tokwire_time_to_first_token_seconds_bucket:rate5m
        expr: sum by (model, le) (rate(tokwire_time_to_first_token_seconds_bucket[5m]))
      - record: model:tokwire_time_to_first_token_seconds:p50_5m
        expr: histogram_quantile(0.5, model_le:tokwire_time_to_first_token_seconds_bucket:rate5m)
      - record: model:tokwire_time_to_first_token_seconds:p99_5m
        expr: histogram_quantile(0.99, model_le:tokwire_time_to_first_token_seconds_bucket:rate5m)

      - record: model_le:tokwire_inter_token_latency_seconds_bucket:rate5m
        expr: sum by (model, le) (rate(tokwire_inter_token_latency_seconds_bucket[5m]))
      - record: model:tokwire_inter_token_latency_seconds:p50_5m
        expr: histogram_quantile(0.5, model_le:tokwire_inter_token_latency_seconds_bucket:rate5m)
      - record: model:tokwire_inter_token_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, model_le:tokwire_inter_token_latency_seconds_bucket:rate5m)

      - record: model_le:tokwire_e2e_request_latency_seconds_bucket:rate5m
        expr: sum by (model, le) (rate(tokwire_e2e_request_latency_seconds_bucket[5m]))
      - record: model:tokwire_e2e_request_latency_seconds:p50_5m
        expr: histogram_quantile(0.5, model_le:tokwire_e2e_request_latency_seconds_bucket:rate5m)
      - record: model:tokwire_e2e_request_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, model_le:tokwire_e2e_request_latency_seconds_bucket:rate5m)

      - record: model_le:tokwire_request_decode_tokens_per_second_bucket:rate5m
        expr: sum by (model, le) (rate(tokwire_request_decode_tokens_per_second_bucket[5m]))
      - record: model:tokwire_request_decode_tokens_per_second:p50_5m
        expr: histogram_quantile(0.5, model_le:tokwire_request_decode_tokens_per_second_bucket:rate5m)
      - record: model:tokwire_request_decode_tokens_per_second:p99_5m
        expr: histogram_quantile(0.99, model_le:tokwire_request_decode_tokens_per_second_bucket:rate5m)

      - record: upstream_model:tokwire_requests:rate5m
        expr: sum by (upstream, model) (rate(tokwire_requests_total[5m]))
      - record: model:tokwire_generation_tokens:rate5m
        expr: sum by (model) (rate(tokwire_generation_tokens_total[5m]))
      # Prompts count only where the cache is reported at all.
      - record: model:tokwire_cache_hits:ratio_rate5m
        expr: |
          sum by (model) (rate(tokwire_cached_tokens_total[5m]))
          / sum by (model) (rate(tokwire_prompt_tokens_total[5m]) and on (upstream, model) tokwire_cached_tokens_total)

      # Streams that waited over 2.5 s for a first token, and were given up. A series appears with its first value, which
      # increase() cannot see, so a new series counts whole: otherwise the first burst would be missed.
      - record: upstream_model:tokwire_long_abandoned_waits:increase5m
        expr: |
          sum by (upstream, model) (
            (tokwire_abandoned_wait_seconds_count unless tokwire_abandoned_wait_seconds_count offset 5m)
            or increase(tokwire_abandoned_wait_seconds_count[5m])
          ) - sum by (upstream, model) (
            (tokwire_abandoned_wait_seconds_bucket{le="2.5"} unless tokwire_abandoned_wait_seconds_bucket{le="2.5"} offset 5m)
            or increase(tokwire_abandoned_wait_seconds_bucket{le="2.5"}[5m])
          )
          or 0 * upstream_model:tokwire_requests:rate5m
      - record: upstream_model:tokwire_buffered_requests:ratio_rate5m
        expr: |
          sum by (upstream, model) (rate(tokwire_request_notes_total{note="buffered"}[5m])) / upstream_model:tokwire_requests:rate5m
          or 0 * upstream_model:tokwire_requests:rate5m

  - name: tokwire.alerts
    rules:
      - alert: TokwireDown
        expr: up{job=~".*tokwire.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Clients may be cut off from the engine. Check that tokwire is running, and read its log.

      - alert: TokwireSlowFirstToken
        expr: model:tokwire_time_to_first_token_seconds:p99_5m > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "p99 TTFT of {{ $labels.model }} is over 5 s"
          description: If requests pile up as waiting, add capacity. If not, look for longer prompts or a fall in the cache hit rate.
          page: &page |-
            {{- $of := "" }}{{ range $name, $value := $labels }}{{ if match "^(instance|upstream|model)$" $name }}{{ $of = printf "%s%s=%q," $of $name $value }}{{ end }}{{ end }}
            {{- $from := (query "time() - 1200" | first | value | toTime).Format "2006-01-02T15:04:05Z" }}
            {{- $to := (query "time() + 1" | first | value | toTime).Format "2006-01-02T15:04:05Z" }}
            {{- range $i, $page := printf "topk(3, sum by (job, instance, upstream) (tokwire_requests_total{%s}) * on (job, instance) group_left (url) tokwire_page_info)" $of | query }}
            {{- if $i }} {{ end }}{{ or .Labels.url (print "http://" .Labels.instance) }}/#from={{ $from }}&to={{ $to }}&upstream={{ urlquery .Labels.upstream }}
            {{- end }}

      # These requests have no TTFT, so the alert above gets quieter as more clients give up.
      - alert: TokwireAbandonedWaits
        expr: |
          (upstream_model:tokwire_long_abandoned_waits:increase5m >= 5)
          / (300 * upstream_model:tokwire_requests:rate5m) > 0.01
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Clients give up waiting for {{ $labels.model }} on {{ $labels.upstream }}"
          description: They waited over 2.5 s and got no token, so TTFT looks better than it is. Look for a full queue, and add capacity.
          page: *page

      - alert: TokwireSlowTokens
        expr: model:tokwire_inter_token_latency_seconds:p99_5m > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "p99 ITL of {{ $labels.model }} is over 250 ms"
          description: Streams stall. Look for long prompts that interrupt decoding, and for preemption.
          page: *page

      # One long silence is too few samples to move p99 ITL, and one after the last token gives none at all.
      - alert: TokwireStalledStreams
        expr: |
          histogram_quantile(0.99, sum by (upstream, model, le) (rate(tokwire_request_max_gap_seconds_bucket[5m]))) > 2
          or histogram_quantile(0.99, sum by (upstream, model, le) (rate(tokwire_request_final_gap_seconds_bucket[5m]))) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of streams for {{ $labels.model }} on {{ $labels.upstream }} are silent for over 2 s"
          description: Look for a long prompt, for preemption, and for a hung engine in its log.
          page: *page

      - alert: TokwireBufferedStreams
        expr: upstream_model:tokwire_buffered_requests:ratio_rate5m > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of requests for {{ $labels.model }} on {{ $labels.upstream }} come through a buffer"
          description: Readers get tokens in lumps. Turn off proxy_buffering and compression on the way, or put tokwire beside the engine.
          page: *page

      # Over half an hour, since one long conversation that resumes after a break can fill five minutes with misses.
      - alert: TokwireCacheLost
        expr: |
          (sum by (upstream, model, cause) (increase(tokwire_cache_missed_tokens_total[30m])) >= 100000)
          / on (upstream, model) group_left sum by (upstream, model) (increase(tokwire_reusable_tokens_total[30m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} on {{ $labels.upstream }} reads over 20% of its reusable tokens again ({{ $labels.cause }})"
          description: The page has the remedy that fits this cause and this cache.
          page: &longPage |-
            {{- $of := "" }}{{ range $name, $value := $labels }}{{ if match "^(instance|upstream|model)$" $name }}{{ $of = printf "%s%s=%q," $of $name $value }}{{ end }}{{ end }}
            {{- $from := (query "time() - 2700" | first | value | toTime).Format "2006-01-02T15:04:05Z" }}
            {{- $to := (query "time() + 1" | first | value | toTime).Format "2006-01-02T15:04:05Z" }}
            {{- range $i, $page := printf "topk(3, sum by (job, instance, upstream) (tokwire_requests_total{%s}) * on (job, instance) group_left (url) tokwire_page_info)" $of | query }}
            {{- if $i }} {{ end }}{{ or .Labels.url (print "http://" .Labels.instance) }}/#from={{ $from }}&to={{ $to }}&upstream={{ urlquery .Labels.upstream }}
            {{- end }}

      # What a group's requests cost all requests, less what they lost themselves, is the least that they cost the others.
      # The groups are the values of each --label. Without any, nothing is left.
      - alert: TokwireNoisyNeighbour
        expr: |
          (
            sum without (api, model, part) (rate(tokwire_caused_delay_seconds_total{part=~"queue|others_prefill|preempted"}[10m]))
            - sum without (api, model, part) (rate(tokwire_request_part_seconds_total{part=~"queue|others_prefill|preempted"}[10m]))
          ) / on (job, instance, upstream) group_left sum by (job, instance, upstream) (rate(tokwire_request_part_seconds_total[10m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One group's requests cost the others over 10% of all time on {{ $labels.upstream }}"
          description: This alert's labels name the group. The page says whether it fills the queue or sends long prompts, and what to do.
          page: *page

      # A proxy cannot judge a turn if it did not see the turn before, so the rule above is blind to these.
      - alert: TokwireCacheLost
        expr: |
          (sum by (upstream, model) (increase(tokwire_continued_uncached_tokens_total[30m])) >= 100000)
          / sum by (upstream, model) (increase(tokwire_prompt_tokens_total[30m])) > 0.2
        for: 10m
        labels: {severity: warning, cause: continued}
        annotations:
          summary: "Over 20% of the prompt tokens of {{ $labels.model }} on {{ $labels.upstream }} are uncached, in conversations that came from elsewhere"
          description: Conversations may be hopping between replicas. To be sure, give all proxies one --fleet-key-file, and run "tokwire why" on them together.
          page: *longPage

      # A 4xx is the client's doing, and so is leaving.
      - alert: TokwireErrors
        expr: |
          sum by (upstream, model) (
            rate(tokwire_requests_total{outcome=~"stream_error|unreachable|timeout"}[5m])
            or rate(tokwire_requests_total{outcome="http_error", code=~"5.."}[5m])
          ) / upstream_model:tokwire_requests:rate5m > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of requests for {{ $labels.model }} on {{ $labels.upstream }} fail"
          description: Split tokwire_requests_total by outcome. For unreachable and timeout, check that the engine is up. For the rest, read its log.
          page: *page

      - alert: TokwireCutStreams
        expr: |
          sum by (upstream, model) (rate(tokwire_requests_total{outcome="truncated"}[5m]))
          / upstream_model:tokwire_requests:rate5m > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of responses for {{ $labels.model }} on {{ $labels.upstream }} are cut off"
          description: Look for engine restarts, and for a timeout in a load balancer between tokwire and the engine.
          page: *page

      # By finish reason, because a fault in one kind of ending hides behind the others.
      - alert: TokwireEngineDisagrees
        expr: |
          (sum by (upstream, model, finish_reason) (increase(tokwire_engine_checks_total{verdict="disagrees"}[30m])) >= 5)
          / sum by (upstream, model, finish_reason) (increase(tokwire_engine_checks_total{verdict!="unchecked"}[30m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} misreports its timings for {{ $labels.model }} on {{ $labels.finish_reason }}"
          description: Do not trust the engine's own figures. Run tokwire check against it, and send the result to its makers.
          page: *longPage

      - alert: TokwireMissingUsage
        expr: |
          sum by (upstream, model) (rate(tokwire_request_notes_total{note="no_usage"}[5m]))
          / upstream_model:tokwire_requests:rate5m > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of requests for {{ $labels.model }} on {{ $labels.upstream }} have no token counts"
          description: Token totals are too low. Check that --force is not off, read the notes on the records, and run tokwire check.
          page: *page

      - alert: TokwireRecordsDropped
        expr: increase(tokwire_records_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping records"
          description: Requests and metrics are not affected. Free the disk under --history or --records, or fix what reads the pipe.
          page: *page

      - alert: TokwireRelayLag
        expr: histogram_quantile(0.9, sum by (job, instance, le) (rate(tokwire_relay_lag_seconds_bucket[5m]))) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reads over 20 ms late in a tenth of its requests"
          description: The proxy is short of CPU, which delays tokens and blurs ITL. Remove its CPU limit, give it a core, or add replicas.
          page: *page
