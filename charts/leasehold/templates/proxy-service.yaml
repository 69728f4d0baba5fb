{{- if include "leasehold.proxies" . }}
{{- $proxy := .Values.proxy }}
apiVersion: v1
kind: Service
metadata:
  {{- $name := include "leasehold.shorten" (printf "%s-proxy" (include "leasehold.fullname" .)) }}
  {{- include "leasehold.metadata" (dict "root" . "name" $name "annotations" $proxy.service.annotations) | nindent 2 }}
spec:
  type: {{ $proxy.service.type }}
  selector:
    {{- include "leasehold.podLabels" . | nindent 4 }}
  ports:
    {{- /* A mesh takes the protocol from the name. */}}
    - name: {{ $proxy.to | default $proxy.protocol | splitList ":" | first }}
      port: {{ int $proxy.service.port }}
      {{- /* A number, since not every version of Kubernetes looks for a port's name among native sidecars. */}}
      targetPort: {{ int $proxy.port }}
{{- end }}
