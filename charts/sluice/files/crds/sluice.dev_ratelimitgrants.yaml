---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ratelimitgrants.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: RateLimitGrant
    listKind: RateLimitGrantList
    plural: ratelimitgrants
    shortNames:
    - slg
    singular: ratelimitgrant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy.name
      name: Policy
      type: string
    - jsonPath: .spec.limit
      name: Limit
      type: integer
    - jsonPath: .spec.reset
      name: Reset
      type: boolean
    - jsonPath: .spec.expiresAt
      name: Expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RateLimitGrant raises or lifts some writers' limits for a while, or refills their
          budgets once. Either way it ends their lockouts. It is an object of its own so that GitOps does not revert it,
          and so that on-call staff can hold that right alone. Sluice deletes a grant once
          it no longer matters.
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
            description: spec says which policy the grant is on, whom it is for, and
              what it gives.
            properties:
              burst:
                description: burst goes with limit, and applies if it is more than
                  the writers have. Defaults to the grant's limit.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              expiresAt:
                description: |-
                  expiresAt is the time at which the grant ends, in the form 2030-03-01T18:00:00Z.
                  A reset needs none.
                format: date-time
                type: string
              limit:
                description: |-
                  limit is in each policy's unit and period, and applies wherever it is more than the
                  writers have. They then start with full budgets. Without a limit, they are not
                  limited until the grant expires. No grant lifts an override with a limit of 0.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              namespaces:
                description: namespaces restricts the grant to writes in these namespaces.
                items:
                  maxLength: 63
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out for every namespace'
                  rule: size(self) > 0
                - message: write each namespace's name in full, such as team-a
                  rule: self.all(n, n.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'))
              policy:
                description: |-
                  policy is the policy that the grant is on. Without it, the grant is on every cluster
                  policy, apart from those with a limit of 0, such as a freeze. No grant is on the
                  storage guard.
                properties:
                  name:
                    description: name is the name of the policy.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: namespace is that of a RateLimitPolicy. Leave it
                      out for a ClusterRateLimitPolicy.
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              reason:
                description: reason tells other people why the grant was made.
                maxLength: 200
                type: string
              reset:
                description: |-
                  reset, in place of a limit, refills the budgets that the grant's writers use
                  and ends their lockouts, once. With no namespaces and no subjects, it does so
                  for every budget of the policy.
                type: boolean
              subjects:
                description: |-
                  subjects restricts the grant to these users, groups and service accounts. If
                  namespaces is set too, a write must match both.
                items:
                  description: |-
                    Subject selects users, groups or service accounts. In name and namespace, *
                    matches any text.
                  properties:
                    kind:
                      description: |-
                        kind is User, Group or ServiceAccount. User is matched against the whole
                        username, so it can also match a service account, as
                        system:serviceaccount:ci:runner.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: |-
                        name is the name of the user, group or service account. A * matches any text,
                        as in runner-*.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: |-
                        namespace is the namespace of a service account. A * matches any text. In a
                        RateLimitPolicy it defaults to the policy's own namespace. In a
                        ClusterRateLimitPolicy every ServiceAccount must have one.
                      maxLength: 63
                      pattern: ^[-a-z0-9*]+$
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'only a ServiceAccount has a namespace: remove namespace'
                    rule: self.kind == 'ServiceAccount' || !has(self.__namespace__)
                  - message: 'write a ServiceAccount''s own name, such as name: runner,
                      and its namespace in namespace'
                    rule: self.kind != 'ServiceAccount' || self.name.matches('^[-a-z0-9.*]+$')
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out for every writer'
                  rule: size(self) > 0
            type: object
            x-kubernetes-validations:
            - message: 'write either a limit, or reset: true'
              rule: '!has(self.limit) || !self.?reset.orValue(false)'
            - fieldPath: .expiresAt
              message: 'say when the grant ends, such as expiresAt: "2030-03-01T18:00:00Z"'
              rule: self.?reset.orValue(false) || has(self.expiresAt)
            - message: 'say whom the grant is for: give namespaces or subjects; to
                raise a limit for all, edit the policy'
              rule: self.?reset.orValue(false) || has(self.namespaces) || has(self.subjects)
            - fieldPath: .burst
              message: 'only a grant with a limit has a burst: give limit, or remove
                burst'
              rule: '!has(self.burst) || has(self.limit)'
            - fieldPath: .subjects
              message: give each ServiceAccount a namespace; write '*' for any
              rule: '!has(self.subjects) || self.subjects.all(s, s.kind != ''ServiceAccount''
                || has(s.__namespace__))'
            - message: 'a reset is applied once and cannot be edited: create another
                grant'
              rule: '!(self.?reset.orValue(false) || oldSelf.?reset.orValue(false))
                || self == oldSelf'
          status:
            description: status says whether the grant is in force.
            properties:
              conditions:
                description: conditions has Ready, which is true while the grant is
                  in force.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              resetTime:
                description: |-
                  resetTime is the moment at which a reset refills the budgets, on every replica.
                  It is a second or two after Sluice first saw the grant.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
