{{/* The sidecar, as one list item: for initContainers if sidecar.native is set, else for containers. */}}
{{- define "leasehold.sidecar" -}}
{{- $sidecar := .Values.sidecar -}}
- name: leasehold
  image: {{ include "leasehold.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  {{- if $sidecar.native }}
  restartPolicy: Always
  {{- else if include "leasehold.preStop" . }}
  lifecycle:
    {{- include "leasehold.preStop" . | nindent 4 }}
  {{- end }}
  env:
    {{- include "leasehold.env" . | nindent 4 }}
  ports:
    - name: leasehold
      containerPort: {{ $sidecar.metricsPort }}
    {{- if include "leasehold.proxies" . }}
    - name: proxy
      containerPort: {{ int .Values.proxy.port }}
    - name: proxy-peer
      containerPort: {{ int .Values.proxy.peerPort }}
    {{- end }}
  startupProbe:
    httpGet: {path: /healthz, port: leasehold}
    periodSeconds: 1
    timeoutSeconds: 5
    failureThreshold: 120
  readinessProbe:
    httpGet: {path: /readyz, port: leasehold}
    periodSeconds: 2
    timeoutSeconds: 5
  # A failure sends SIGTERM while the app runs. With releaseDelay 0s, that must come after every promise has ended.
  livenessProbe:
    httpGet: {path: /healthz, port: leasehold}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: {{ div (include "leasehold.milliseconds" .Values.renewDeadline) 10000 | add 3 }}
  {{- with $sidecar.resources }}
  resources:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $sidecar.securityContext }}
  securityContext:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - name: leasehold
      mountPath: /run/leasehold
{{- end -}}

{{/* For the pod's volumes. */}}
{{- define "leasehold.volume" -}}
- name: leasehold
  emptyDir:
    medium: Memory
    sizeLimit: 8Mi
{{- end -}}

{{/* For the volumeMounts of an app that reads the sidecar's files or uses its socket. */}}
{{- define "leasehold.volumeMount" -}}
- name: leasehold
  mountPath: /run/leasehold
  readOnly: true
{{- end -}}

{{/* Only `false` turns it off: `helm upgrade --reuse-values` brings no default for a value that is new. */}}
{{- define "leasehold.watchesPods" -}}
{{- if ne (toString .Values.sidecar.watchPods) "false" }}yes{{ end -}}
{{- end -}}

{{/* The TCP ports that the sidecar binds, as a map from the value that sets each. */}}
{{- define "leasehold.ports" -}}
sidecar.metricsPort: {{ int .Values.sidecar.metricsPort }}
{{- if not (hasPrefix "unix:" .Values.sidecar.listen) }}
sidecar.listen: {{ include "leasehold.portOf" .Values.sidecar.listen | atoi }}
{{- end }}
{{- if include "leasehold.proxies" . }}
proxy.port: {{ int .Values.proxy.port }}
proxy.peerPort: {{ int .Values.proxy.peerPort }}
{{- end }}
{{- end -}}

{{- define "leasehold.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "Set image.repository: no leasehold image is published, so build and push one from the Dockerfile." $image.repository -}}
{{- if $image.digest -}}
{{- printf "%s@%s" $repository $image.digest -}}
{{- else -}}
{{- printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) -}}
{{- end -}}
{{- end -}}

{{/* Variables instead of flags: a command run by `kubectl exec` then has the same settings. */}}
{{- define "leasehold.env" -}}
{{- $values := .Values -}}
{{- $sidecar := $values.sidecar -}}
{{- $settings := dict
  "ELECTION" (include "leasehold.election" .)
  "LOCK" $values.lock
  "LOCK_LABELS" (include "leasehold.pairs" $values.lockLabels)
  "LOCK_ANNOTATIONS" (include "leasehold.pairs" $values.lockAnnotations)
  "LEASE_DURATION" $values.leaseDuration
  "RENEW_DEADLINE" $values.renewDeadline
  "RETRY_PERIOD" $values.retryPeriod
  "NEW_LOCK_WAIT" $values.newLockWait
  "DRAIN_TIMEOUT" $values.drainTimeout
  "RELEASE_DELAY" $sidecar.releaseDelay
  "APP_CONTAINERS" (join "," $sidecar.appContainers)
  "APP_HEALTH" $values.appHealth
  "PRIORITY" (int64 $values.priority)
  "PREFER" $values.prefer
  "PREEMPT_AFTER" $values.preemptAfter
  "PROTECT_LEADER" $values.protectLeader
  "SHARDS" (int $values.shards)
  "MAX_SHARDS" (int $values.maxShards)
  "LISTEN" $sidecar.listen
  "METRICS_LISTEN" (printf ":%d" (int $sidecar.metricsPort))
  "STATE_DIR" "/run/leasehold"
  "LOG_LEVEL" $sidecar.logLevel
  "LOG_FORMAT" $sidecar.logFormat
-}}
{{- if $values.leaderService.enabled -}}
{{- $_ := set $settings "LEADER_LABEL" (printf "leasehold.dev/leader=%s" (include "leasehold.leaderLabelValue" .)) -}}
{{- end -}}
{{- if include "leasehold.proxies" . -}}
{{- $_ := set $settings "PROXY_LISTEN" (printf ":%d" (int $values.proxy.port)) -}}
{{- $_ := set $settings "PROXY_TO" (include "leasehold.proxy.to" .) -}}
{{- $_ := set $settings "PROXY_WAIT" $values.proxy.wait -}}
{{- $_ := set $settings "PROXY_STOP_DELAY" (printf "%ds" (int $values.proxy.stopDelaySeconds)) -}}
{{- if ne (int $values.proxy.peerPort) 4042 -}}
{{- $_ := set $settings "PROXY_PEER" (printf "$(POD_IP):%d" (int $values.proxy.peerPort)) -}}
{{- end -}}
{{- end -}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
- name: POD_NAMESPACE
  valueFrom:
    fieldRef: {fieldPath: metadata.namespace}
{{- /* With this set, `pause` and `step-down` refuse a sidecar that is another pod's. */}}
- name: LEASEHOLD_IDENTITY
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
{{- if include "leasehold.watchesPods" . }}
- name: LEASEHOLD_POD_UID
  valueFrom:
    fieldRef: {fieldPath: metadata.uid}
{{- end }}
{{- if or $values.advertisePort (include "leasehold.proxies" .) }}
- name: POD_IP
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
{{- end }}
{{- with $values.advertisePort }}
{{- $_ := set $settings "ADVERTISE_ADDRESS" (printf "$(POD_IP):%d" (int .)) }}
{{- end }}
{{- range $name, $value := $settings }}
{{- if $value }}
- name: LEASEHOLD_{{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* A map as KEY=VALUE,KEY=VALUE. The kubelet reads $$ in a variable as $. */}}
{{- define "leasehold.pairs" -}}
{{- $pairs := list -}}
{{- range $key, $value := . -}}
{{- $pairs = append $pairs (printf "%s=%s" $key $value) -}}
{{- end -}}
{{- join "," $pairs | replace "$" "$$" -}}
{{- end -}}
