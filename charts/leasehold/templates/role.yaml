{{- if .Values.rbac.create }}
{{- $lock := .Values.lock }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "leasehold.metadata" (dict "root" .) | nindent 2 }}
rules:
  {{- range $resource, $group := dict "leases" "coordination.k8s.io" "configmaps" "" "endpoints" "" }}
  {{- $named := contains $resource $lock }}
  {{- if or $named (eq $lock "auto") }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ $resource }}]
    resourceNames: [{{ include "leasehold.election" $ | quote }}]
    verbs: [get, list, watch, update{{ if and $.Values.shards (eq $resource "leases") }}, patch{{ end }}]
  {{- /* auto holds a legacy lock only if it finds one, so it creates only the Lease. */}}
  {{- if and $.Values.rbac.createLock (or $named (eq $resource "leases")) }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ $resource }}]
    verbs: [create]
  {{- end }}
  {{- end }}
  {{- end }}
  {{- if .Values.rbac.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- $podVerbs := list }}
  {{- if include "leasehold.watchesPods" . }}
  {{- $podVerbs = list "get" "list" "watch" }}
  {{- end }}
  {{- if .Values.leaderService.enabled }}
  {{- $podVerbs = concat $podVerbs (list "list" "patch") }}
  {{- end }}
  {{- if .Values.protectLeader }}
  {{- $podVerbs = append $podVerbs "patch" }}
  {{- end }}
  {{- with $podVerbs }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [{{ uniq . | join ", " }}]
  {{- end }}
{{- end }}
