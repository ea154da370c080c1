# For promtool test rules. Each alert fires for what is named bad, and for nothing else in its input.
rule_files: [../helm/tokwire/files/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tokwire", instance="bad"}', values: 0+0x40}
      - {series: 'up{job="tokwire", instance="good"}', values: 1+0x40}
      - {series: 'up{job="node", instance="unrelated"}', values: 0+0x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireDown, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireDown
        exp_alerts:
          - exp_labels: {severity: critical, job: tokwire, instance: bad}
            exp_annotations:
              summary: bad cannot be scraped
              description: Clients may be cut off from the engine. Check that tokwire is running, and read its log.

  - interval: 1m
    input_series:
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="bad", le="5"}', values: 0+98x40}
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="bad", le="6"}', values: 0+100x40}
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="bad", le="+Inf"}', values: 0+100x40}
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="good", le="5"}', values: 0+100x40}
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="good", le="6"}', values: 0+100x40}
      - {series: 'tokwire_time_to_first_token_seconds_bucket{model="good", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireSlowFirstToken, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireSlowFirstToken
        exp_alerts:
          - exp_labels: {severity: warning, model: bad}
            exp_annotations:
              summary: p99 TTFT of bad is over 5 s
              page: ""
              description: >-
                If requests pile up as waiting, add capacity. If not, look for longer prompts or a fall in the cache hit rate.

  - interval: 1m
    input_series:
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="bad", le="0.25"}', values: 0+98x40}
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="bad", le="0.3"}', values: 0+100x40}
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="bad", le="+Inf"}', values: 0+100x40}
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="good", le="0.25"}', values: 0+100x40}
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="good", le="0.3"}', values: 0+100x40}
      - {series: 'tokwire_inter_token_latency_seconds_bucket{model="good", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireSlowTokens, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireSlowTokens
        exp_alerts:
          - exp_labels: {severity: warning, model: bad}
            exp_annotations:
              summary: p99 ITL of bad is over 250 ms
              page: ""
              description: >-
                Streams stall. Look for long prompts that interrupt decoding, and for preemption.

  - interval: 1m
    input_series:
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="ok", code="200"}', values: 0+94x40}
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="http_error", code="500"}', values: 0+3x40}
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="unreachable", code="502"}', values: 0+3x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="ok", code="200"}', values: 0+50x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="http_error", code="404"}', values: 0+25x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="cancelled", code="200"}', values: 0+21x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="timeout", code="504"}', values: 0+4x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireErrors, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireErrors
        exp_alerts:
          - exp_labels: {severity: critical, upstream: bad, model: m}
            exp_annotations:
              summary: Over 5% of requests for m on bad fail
              page: ""
              description: Split tokwire_requests_total by outcome. For unreachable and timeout, check that the engine is up. For the rest, read its log.

  - interval: 1m
    input_series:
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="ok", code="200"}', values: 0+98x40}
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="truncated", code="200"}', values: 0+2x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="ok", code="200"}', values: 0+200x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="truncated", code="200"}', values: 0+1x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireCutStreams, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireCutStreams
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad, model: m}
            exp_annotations:
              summary: Over 1% of responses for m on bad are cut off
              page: ""
              description: Look for engine restarts, and for a timeout in a load balancer between tokwire and the engine.

  - interval: 1m
    input_series:
      - {series: 'tokwire_engine_checks_total{upstream="bad", model="m", finish_reason="length", verdict="agrees"}', values: 0+1000x40}
      - {series: 'tokwire_engine_checks_total{upstream="bad", model="m", finish_reason="stop", verdict="disagrees"}', values: 0+1x40}
      - {series: 'tokwire_engine_checks_total{upstream="good", model="m", finish_reason="stop", verdict="agrees"}', values: 0+100x40}
      - {series: 'tokwire_engine_checks_total{upstream="good", model="m", finish_reason="stop", verdict="disagrees"}', values: 0+1x40}
      - {series: 'tokwire_engine_checks_total{upstream="quiet", model="m", finish_reason="stop", verdict="disagrees"}', values: 0 1+0x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireEngineDisagrees, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireEngineDisagrees
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad, model: m, finish_reason: stop}
            exp_annotations:
              summary: bad misreports its timings for m on stop
              page: ""
              description: Do not trust the engine's own figures. Run tokwire check against it, and send the result to its makers.

  - interval: 1m
    input_series:
      - {series: 'tokwire_requests_total{upstream="bad", model="m", outcome="ok", code="200"}', values: 0+100x40}
      - {series: 'tokwire_request_notes_total{upstream="bad", model="m", note="no_usage"}', values: 0+20x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m", outcome="ok", code="200"}', values: 0+100x40}
      - {series: 'tokwire_request_notes_total{upstream="good", model="m", note="no_usage"}', values: 0+5x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireMissingUsage, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireMissingUsage
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad, model: m}
            exp_annotations:
              summary: Over 10% of requests for m on bad have no token counts
              page: ""
              description: Token totals are too low. Check that --force is not off, read the notes on the records, and run tokwire check.

  - interval: 1m
    input_series:
      - {series: 'tokwire_records_dropped_total{job="tokwire", instance="bad"}', values: 0+0x25 3+0x14}
      - {series: 'tokwire_records_dropped_total{job="tokwire", instance="good"}', values: 3+0x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireRecordsDropped, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireRecordsDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: tokwire, instance: bad}
            exp_annotations:
              summary: bad is dropping records
              page: ""
              description: Requests and metrics are not affected. Free the disk under --history or --records, or fix what reads the pipe.

  - interval: 1m
    input_series:
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="bad", le="0.02"}', values: 0+80x40}
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="bad", le="0.05"}', values: 0+100x40}
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="bad", le="+Inf"}', values: 0+100x40}
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="good", le="0.02"}', values: 0+95x40}
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="good", le="0.05"}', values: 0+100x40}
      - {series: 'tokwire_relay_lag_seconds_bucket{job="tokwire", instance="good", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireRelayLag, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireRelayLag
        exp_alerts:
          - exp_labels: {severity: warning, job: tokwire, instance: bad}
            exp_annotations:
              summary: bad reads over 20 ms late in a tenth of its requests
              page: ""
              description: The proxy is short of CPU, which delays tokens and blurs ITL. Remove its CPU limit, give it a core, or add replicas.

  # Ten clients give up together, after 4 s. On bad they are the first ever, so the series starts at 10.
  - interval: 1m
    input_series:
      - {series: 'tokwire_requests_total{upstream="bad", model="m"}', values: 0+2x40}
      - {series: 'tokwire_abandoned_wait_seconds_count{upstream="bad", model="m"}', values: _x20 10+0x20}
      - {series: 'tokwire_abandoned_wait_seconds_bucket{upstream="bad", model="m", le="2.5"}', values: _x20 0+0x20}
      - {series: 'tokwire_requests_total{upstream="bad-again", model="m"}', values: 0+2x40}
      - {series: 'tokwire_abandoned_wait_seconds_count{upstream="bad-again", model="m"}', values: 3+0x19 13+0x20}
      - {series: 'tokwire_abandoned_wait_seconds_bucket{upstream="bad-again", model="m", le="2.5"}', values: 0+0x40}
      - {series: 'tokwire_requests_total{upstream="hasty", model="m"}', values: 0+20x40}
      - {series: 'tokwire_abandoned_wait_seconds_count{upstream="hasty", model="m"}', values: 0+10x40}
      - {series: 'tokwire_abandoned_wait_seconds_bucket{upstream="hasty", model="m", le="2.5"}', values: 0+10x40}
      - {series: 'tokwire_requests_total{upstream="busy", model="m"}', values: 0+1000x40}
      - {series: 'tokwire_abandoned_wait_seconds_count{upstream="busy", model="m"}', values: 0+2x40}
      - {series: 'tokwire_abandoned_wait_seconds_bucket{upstream="busy", model="m", le="2.5"}', values: 0+0x40}
    alert_rule_test:
      - {eval_time: 19m, alertname: TokwireAbandonedWaits, exp_alerts: []}
      - {eval_time: 30m, alertname: TokwireAbandonedWaits, exp_alerts: []}
      - eval_time: 23m
        alertname: TokwireAbandonedWaits
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad, model: m}
            exp_annotations:
              summary: Clients give up waiting for m on bad
              page: ""
              description: >-
                They waited over 2.5 s and got no token, so TTFT looks better than it is. Look for a full queue, and add capacity.
          - exp_labels: {severity: warning, upstream: bad-again, model: m}
            exp_annotations:
              summary: Clients give up waiting for m on bad-again
              page: ""
              description: >-
                They waited over 2.5 s and got no token, so TTFT looks better than it is. Look for a full queue, and add capacity.

  - interval: 1m
    input_series:
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="bad-end", model="m", le="2"}', values: 0+98x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="bad-end", model="m", le="2.5"}', values: 0+98x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="bad-end", model="m", le="3"}', values: 0+100x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="bad-end", model="m", le="+Inf"}', values: 0+100x40}
      - {series: 'tokwire_request_max_gap_seconds_bucket{upstream="bad-middle", model="m", le="2"}', values: 0+98x40}
      - {series: 'tokwire_request_max_gap_seconds_bucket{upstream="bad-middle", model="m", le="2.5"}', values: 0+98x40}
      - {series: 'tokwire_request_max_gap_seconds_bucket{upstream="bad-middle", model="m", le="3"}', values: 0+100x40}
      - {series: 'tokwire_request_max_gap_seconds_bucket{upstream="bad-middle", model="m", le="+Inf"}', values: 0+100x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="good", model="m", le="2"}', values: 0+100x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="good", model="m", le="2.5"}', values: 0+100x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="good", model="m", le="3"}', values: 0+100x40}
      - {series: 'tokwire_request_final_gap_seconds_bucket{upstream="good", model="m", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireStalledStreams, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireStalledStreams
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad-end, model: m}
            exp_annotations:
              summary: Over 1% of streams for m on bad-end are silent for over 2 s
              page: ""
              description: >-
                Look for a long prompt, for preemption, and for a hung engine in its log.
          - exp_labels: {severity: warning, upstream: bad-middle, model: m}
            exp_annotations:
              summary: Over 1% of streams for m on bad-middle are silent for over 2 s
              page: ""
              description: >-
                Look for a long prompt, for preemption, and for a hung engine in its log.

  - interval: 1m
    input_series:
      - {series: 'tokwire_requests_total{upstream="bad", model="m"}', values: 0+100x40}
      - {series: 'tokwire_request_notes_total{upstream="bad", model="m", note="buffered"}', values: 0+20x40}
      - {series: 'tokwire_requests_total{upstream="good", model="m"}', values: 0+100x40}
      - {series: 'tokwire_request_notes_total{upstream="good", model="m", note="buffered"}', values: 0+5x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireBufferedStreams, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireBufferedStreams
        exp_alerts:
          - exp_labels: {severity: warning, upstream: bad, model: m}
            exp_annotations:
              summary: Over 10% of requests for m on bad come through a buffer
              page: ""
              description: Readers get tokens in lumps. Turn off proxy_buffering and compression on the way, or put tokwire beside the engine.

  # An idle upstream that misses a few tokens does not alert, and nor does one that never reports its cache.
  - interval: 1m
    input_series:
      - {series: 'tokwire_reusable_tokens_total{upstream="bad", model="m"}', values: 0+100000x40}
      - {series: 'tokwire_cache_missed_tokens_total{upstream="bad", model="m", cause="changed"}', values: 0+30000x40}
      - {series: 'tokwire_cache_missed_tokens_total{upstream="bad", model="m", cause="moved"}', values: 0+0x40}
      - {series: 'tokwire_reusable_tokens_total{upstream="good", model="m"}', values: 0+100000x40}
      - {series: 'tokwire_cache_missed_tokens_total{upstream="good", model="m", cause="not_reused"}', values: 0+10000x40}
      - {series: 'tokwire_reusable_tokens_total{upstream="idle", model="m"}', values: 0+100x40}
      - {series: 'tokwire_cache_missed_tokens_total{upstream="idle", model="m", cause="changed"}', values: 0+100x40}
      - {series: 'tokwire_reusable_tokens_total{upstream="silent", model="m"}', values: 0+100000x40}
      - {series: 'tokwire_prompt_tokens_total{upstream="hopping", model="m"}', values: 0+100000x40}
      - {series: 'tokwire_continued_uncached_tokens_total{upstream="hopping", model="m"}', values: 0+30000x40}
      - {series: 'tokwire_prompt_tokens_total{upstream="good", model="m"}', values: 0+100000x40}
      - {series: 'tokwire_continued_uncached_tokens_total{upstream="good", model="m"}', values: 0+10000x40}
    alert_rule_test:
      - {eval_time: 5m, alertname: TokwireCacheLost, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireCacheLost
        exp_alerts:
          - exp_labels: {severity: warning, upstream: hopping, model: m, cause: continued}
            exp_annotations:
              summary: Over 20% of the prompt tokens of m on hopping are uncached, in conversations that came from elsewhere
              page: ""
              description: Conversations may be hopping between replicas. To be sure, give all proxies one --fleet-key-file, and run "tokwire why" on them together.
          - exp_labels: {severity: warning, upstream: bad, model: m, cause: changed}
            exp_annotations:
              summary: m on bad reads over 20% of its reusable tokens again (changed)
              page: ""
              description: The page has the remedy that fits this cause and this cache.

  # An upstream that never reports its cache does not lower the hit rate.
  - interval: 1m
    input_series:
      - {series: 'tokwire_cached_tokens_total{upstream="a", model="m"}', values: 0+75x10}
      - {series: 'tokwire_prompt_tokens_total{upstream="a", model="m"}', values: 0+100x10}
      - {series: 'tokwire_prompt_tokens_total{upstream="b", model="m"}', values: 0+900x10}
    promql_expr_test:
      - expr: round(100 * model:tokwire_cache_hits:ratio_rate5m)
        eval_time: 10m
        exp_samples: [{labels: '{model="m"}', value: 75}]

  # Only here are there proxies to link to.
  - interval: 1m
    input_series:
      - {series: 'tokwire_caused_delay_seconds_total{job="tokwire", instance="a:8411", upstream="gpu 1", team="bad", part="queue"}', values: 0+50x40}
      - {series: 'tokwire_caused_delay_seconds_total{job="tokwire", instance="a:8411", upstream="gpu 1", team="good", part="queue"}', values: 0+10x40}
      - {series: 'tokwire_request_part_seconds_total{job="tokwire", instance="a:8411", upstream="gpu 1", team="bad", part="queue"}', values: 0+20x40}
      - {series: 'tokwire_request_part_seconds_total{job="tokwire", instance="a:8411", upstream="gpu 1", team="good", part="queue"}', values: 0+40x40}
      - {series: 'tokwire_request_part_seconds_total{job="tokwire", instance="a:8411", upstream="gpu 1", team="good", part="decode"}', values: 0+100x40}
      - {series: 'tokwire_caused_delay_seconds_total{job="tokwire", instance="b:8411", upstream="alone", part="queue"}', values: 0+50x40}
      - {series: 'tokwire_request_part_seconds_total{job="tokwire", instance="b:8411", upstream="alone", part="queue"}', values: 0+50x40}
      - {series: 'tokwire_requests_total{job="tokwire", instance="a:8411", upstream="gpu 1", model="m", outcome="ok"}', values: 0+60x40}
      - {series: 'tokwire_requests_total{job="tokwire", instance="b:8411", upstream="alone", model="m", outcome="truncated"}', values: 0+60x40}
      - {series: 'tokwire_page_info{job="tokwire", instance="a:8411"}', values: 1+0x40}
      - {series: 'tokwire_page_info{job="tokwire", instance="b:8411", url="https://example.com/b"}', values: 1+0x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: TokwireNoisyNeighbour, exp_alerts: []}
      - eval_time: 30m
        alertname: TokwireNoisyNeighbour
        exp_alerts:
          - exp_labels: {severity: warning, job: tokwire, instance: "a:8411", upstream: gpu 1, team: bad}
            exp_annotations:
              summary: One group's requests cost the others over 10% of all time on gpu 1
              page: http://a:8411/#from=1970-01-01T00:10:00Z&to=1970-01-01T00:30:01Z&upstream=gpu+1
              description: This alert's labels name the group. The page says whether it fills the queue or sends long prompts, and what to do.
      - eval_time: 30m
        alertname: TokwireCutStreams
        exp_alerts:
          - exp_labels: {severity: warning, upstream: alone, model: m}
            exp_annotations:
              summary: Over 1% of responses for m on alone are cut off
              page: https://example.com/b/#from=1970-01-01T00:10:00Z&to=1970-01-01T00:30:01Z&upstream=alone
              description: Look for engine restarts, and for a timeout in a load balancer between tokwire and the engine.
