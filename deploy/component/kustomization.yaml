# Adds the leasehold sidecar, its Role and its files to a Deployment, StatefulSet or DaemonSet. Needs
# Kubernetes 1.29 and kustomize 5.
#
# Use it in a kustomization in which exactly one workload has the annotation leasehold.dev/election, the name of
# the lock. "<app>-leader" is a good one: were a ConfigMap to share the name, kustomize would rename it in the
# Role too. The Role is bound to that workload's serviceAccountName, or to `default` if it has none.
#
# Name your image under `images`, and patch the container `leasehold` to set any other LEASEHOLD_* variable.
# namePrefix and nameSuffix leave the election's name alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - role.yaml
  - rolebinding.yaml

patches:
  - path: sidecar.yaml
    target: { group: apps, annotationSelector: leasehold.dev/election }

  # A replacement finds its source only by name, and needs the field to exist. So for the moment the workload
  # gets a known name, and an annotation that always names its account. restore.yaml undoes both.
  - target: { group: apps, annotationSelector: leasehold.dev/election }
    patch: |
      - { op: copy, from: /metadata/name, path: /metadata/annotations/leasehold.dev~1name }
      - { op: replace, path: /metadata/name, value: workload-annotated-leasehold.dev/election }
      - { op: copy, from: /spec/template/spec/serviceAccountName, path: /metadata/annotations/leasehold.dev~1account }
  - target: { group: apps, annotationSelector: 'leasehold.dev/account in (null,)' }
    patch: |
      - { op: add, path: /metadata/annotations/leasehold.dev~1account, value: default }

replacements:
  - source:
      name: workload-annotated-leasehold.dev/election
      fieldPath: metadata.annotations.[leasehold.dev/account]
    targets:
      - select: { kind: RoleBinding, name: ELECTION }
        fieldPaths: [subjects.0.name]

  - source:
      name: workload-annotated-leasehold.dev/election
      fieldPath: metadata.annotations.[leasehold.dev/election]
    targets:
      - select: { group: apps, annotationSelector: leasehold.dev/election }
        fieldPaths:
          - spec.template.spec.initContainers.[name=leasehold].env.[name=LEASEHOLD_ELECTION].value
      - select: { kind: Role, name: ELECTION }
        fieldPaths: [rules.0.resourceNames.0, rules.1.resourceNames.0, metadata.name]
      - select: { kind: RoleBinding, name: ELECTION }
        fieldPaths: [roleRef.name, metadata.name]

  # A patch has to know a container's name. A replacement can mount the files in all of them.
  - source:
      name: workload-annotated-leasehold.dev/election
      fieldPath: spec.template.spec.initContainers.[name=leasehold].volumeMounts.[name=leasehold]
    targets:
      - select: { group: apps, annotationSelector: leasehold.dev/election }
        fieldPaths:
          - spec.template.spec.containers.*.volumeMounts.[name=leasehold]
        options: { create: true }

# Transformers run after replacements, so the copies of the mount stay read-only.
transformers:
  - restore.yaml
  - writable-mount.yaml
