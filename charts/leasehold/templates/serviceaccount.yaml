{{- /* Pods that are injected often use `default`, which every namespace has already. */}}
{{- if and .Values.serviceAccount.create (not (and (include "leasehold.injects" .) (eq (toString .Values.serviceAccount.name) "default"))) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $name := include "leasehold.serviceAccountName" . }}
  {{- include "leasehold.metadata" (dict "root" . "name" $name "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
