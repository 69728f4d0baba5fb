{{- if (.Values.flowSchema).enabled }}
{{- $lock := .Values.lock | replace "auto" "leases" }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "leasehold.clusterMetadata" . | nindent 2 }}
spec:
  # Kubernetes gives the electors in kube-system this level and this precedence.
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "leasehold.serviceAccountName" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      # A FlowSchema cannot name one object. So `auto` leaves out ConfigMaps, which the app itself may flood.
      resourceRules:
        {{- range $resource, $group := dict "leases" "coordination.k8s.io" "configmaps" "" "endpoints" "" }}
        {{- if contains $resource $lock }}
        - apiGroups: [{{ quote $group }}]
          resources: [{{ $resource }}]
          namespaces: [{{ quote $.Release.Namespace }}]
          verbs: [get, list, watch, create, update, patch]
        {{- end }}
        {{- end }}
{{- end }}
