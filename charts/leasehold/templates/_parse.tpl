{{/* A Go duration in nanoseconds. Date arithmetic is the only parser of them that Helm 3 has. */}}
{{- define "leasehold.nanoseconds" -}}
{{- $start := toDate "2006" "2000" -}}
{{- ((mustDateModify . $start).Sub $start).Nanoseconds -}}
{{- end -}}

{{- define "leasehold.milliseconds" -}}
{{- div (include "leasehold.nanoseconds" .) 1000000 -}}
{{- end -}}

{{/* The port of a URL or of HOST:PORT, or nothing. */}}
{{- define "leasehold.portOf" -}}
{{- regexReplaceAll `^\w+://|[/?#].*` . "" | regexFind `:\d+$` | trimPrefix ":" -}}
{{- end -}}

{{/* Not empty if a URL's host is the pod that uses it. */}}
{{- define "leasehold.isOwnPod" -}}
{{- if regexMatch `(?i)^\w+://([^/]*@)?(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|\$\(POD_IP\))([:/?#]|$)` . }}yes{{ end -}}
{{- end -}}
