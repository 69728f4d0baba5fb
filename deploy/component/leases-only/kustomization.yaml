# Holds only the Lease, and drops the Role's access to ConfigMaps and Endpoints, which a namespace's admin
# cannot grant. For an app that has no legacy lock. List it after the main component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: { kind: Role, annotationSelector: leasehold.dev/role=sidecar }
    patch: |
      - { op: test, path: /rules/1/resources/1, value: endpoints }
      - { op: remove, path: /rules/1 }
  - target: { group: apps, annotationSelector: leasehold.dev/election }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          spec:
            initContainers:
              - name: leasehold
                env:
                  - name: LEASEHOLD_LOCK
                    value: leases
