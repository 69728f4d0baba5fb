# Labels the leader's pod leasehold.dev/leader=<election>, for a Service to select. List it after the main
# component. It lets the pods list and patch every pod of their namespace, which is why it stands apart.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: { kind: Role, annotationSelector: leasehold.dev/role=sidecar }
    patch: |
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [pods], verbs: [list, patch] }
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
                  - name: LEASEHOLD_LEADER_LABEL
                    value: leasehold.dev/leader=ELECTION

replacements:
  - source:
      # The main component gave it this name for a moment.
      name: workload-annotated-leasehold.dev/election
      fieldPath: metadata.annotations.[leasehold.dev/election]
    targets:
      - select: { group: apps, annotationSelector: leasehold.dev/election }
        fieldPaths:
          - spec.template.spec.initContainers.[name=leasehold].env.[name=LEASEHOLD_LEADER_LABEL].value
        options: { delimiter: '=', index: 1 }
