---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ratelimitlockouts.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: RateLimitLockout
    listKind: RateLimitLockoutList
    plural: ratelimitlockouts
    shortNames:
    - sll
    singular: ratelimitlockout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.budget
      name: Who
      type: string
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .spec.predicted
      name: Predicted
      type: boolean
    - jsonPath: .spec.since
      name: Since
      type: date
    - jsonPath: .spec.deletedSummary
      name: Deleted
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RateLimitLockout is a budget that has gone over the limit of a policy with a lockout.
          Sluice creates it. Delete it to end the lockout and to refill the budget.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says who is locked out, by which policy, and what they
              had deleted.
            properties:
              budget:
                description: budget says in words whose budget is locked out.
                maxLength: 256
                type: string
              deleted:
                description: |-
                  deleted lists the last objects whose deletes the budget was charged for, oldest first.
                  It lacks those from before a restart of Sluice. Another webhook may have refused a
                  delete that Sluice admitted, so an object may still be there.
                items:
                  description: DeletedObject is an object whose delete Sluice has
                    admitted.
                  properties:
                    name:
                      description: name is the name of the object.
                      maxLength: 256
                      type: string
                    namespace:
                      description: namespace is left out for a cluster-scoped object.
                      maxLength: 256
                      type: string
                    resource:
                      description: resource is written as for kubectl, such as deployments.apps.
                      maxLength: 256
                      type: string
                    time:
                      description: time is when the delete was admitted.
                      format: date-time
                      type: string
                  required:
                  - name
                  - resource
                  - time
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              deletedSummary:
                description: |-
                  deletedSummary counts the deletes that used up the budget, as far as the replica
                  that began the lockout had seen them.
                maxLength: 256
                type: string
              grants:
                description: grants are the UIDs of the grants that covered that write.
                  They do not end the lockout.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              groups:
                description: groups are that user's, up to 64 of them. A grant for
                  one of them ends the lockout.
                items:
                  maxLength: 256
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              id:
                description: id is a hash that tells the budget from others.
                maxLength: 64
                type: string
              namespace:
                description: namespace is where that write went.
                maxLength: 256
                type: string
              override:
                description: override is the override that the budget is under, if
                  any.
                maxLength: 260
                type: string
              parts:
                additionalProperties:
                  type: string
                description: |-
                  parts are what id is a hash of, such as the user and the namespace. They are left out
                  if they are very long.
                maxProperties: 16
                type: object
              policy:
                description: policy is the name of the ClusterRateLimitPolicy.
                maxLength: 253
                type: string
              predicted:
                default: false
                description: |-
                  predicted is true if the policy was not being enforced at that time. Such a lockout
                  refuses nothing, and is deleted when enforcement starts.
                type: boolean
              since:
                description: since is when the lockout began.
                format: date-time
                type: string
              user:
                description: user made the write that went over the limit.
                maxLength: 1024
                type: string
            required:
            - budget
            - id
            - policy
            - since
            type: object
            x-kubernetes-validations:
            - message: 'a lockout cannot be edited: delete it to end it'
              rule: 'self.policy == oldSelf.policy && self.id == oldSelf.id && self.since
                == oldSelf.since && self.predicted == oldSelf.predicted && (has(self.user)
                ? has(oldSelf.user) && self.user == oldSelf.user : !has(oldSelf.user))'
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
