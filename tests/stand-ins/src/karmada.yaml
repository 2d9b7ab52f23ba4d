# What Karmada's servers accept, for the fields of a push-mode member. Unknown fields are refused.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: clusters.cluster.karmada.io }
spec:
  group: cluster.karmada.io
  names: { kind: Cluster, plural: clusters }
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: { type: string, maxLength: 48, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" }
            spec:
              type: object
              required: [syncMode, apiEndpoint, secretRef]
              not: { required: [zone, zones] }
              properties:
                syncMode: { type: string, enum: [Push, Pull] }
                id: { type: string, maxLength: 128000 }
                apiEndpoint: { type: string, pattern: "^https?://[^@?#/]+(/[^?#]*)?$" }
                insecureSkipTLSVerification: { type: boolean }
                secretRef: &reference
                  type: object
                  required: [namespace, name]
                  properties: { namespace: { type: string }, name: { type: string } }
                impersonatorSecretRef: *reference
                region: &label { type: string, maxLength: 63, pattern: "^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$" }
                zone: *label
                zones: { type: array, items: *label }
                taints: { type: array, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                resourceModels:
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                  default: [{ grade: 0, ranges: [{ name: cpu, min: "0", max: "1" }] }]
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: works.work.karmada.io }
spec:
  group: work.karmada.io
  names: { kind: Work, plural: works }
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
