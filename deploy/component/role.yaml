# The chart's Role, at its default values. kustomization.yaml fills in the names in capitals.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ELECTION
  annotations:
    # How the leader-label component tells this Role from the app's own.
    leasehold.dev/role: sidecar
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ELECTION]
    verbs: [get, list, watch, update]
  # `--lock auto` also holds an older elector's lock of the same name, if it finds one.
  - apiGroups: ['']
    resources: [configmaps, endpoints]
    resourceNames: [ELECTION]
    verbs: [get, list, watch, update]
  # RBAC cannot limit `create` to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  # A sidecar watches its own pod and the leader's. Their names are not known in advance.
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch]
