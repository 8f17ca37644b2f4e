---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: storageguards.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: StorageGuard
    listKind: StorageGuardList
    plural: storageguards
    shortNames:
    - ssg
    singular: storageguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.quota
      name: Quota
      type: string
    - jsonPath: .status.growth
      name: Growth/h
      type: string
    - jsonPath: .status.fullTime
      name: Full-At
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.used
      name: Used
      priority: 1
      type: string
    - jsonPath: .status.throttled
      name: Throttled
      priority: 1
      type: integer
    - jsonPath: .status.refused
      name: Refused
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          StorageGuard keeps etcd from filling. It refuses no new object while there is room.
          When room is short, it first refuses those who use the most.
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
            default: {}
            description: spec says how much room etcd has, and what happens when that
              is short.
            properties:
              excludeSubjects:
                description: excludeSubjects are writers that the guard never refuses.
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
                - message: give each ServiceAccount a namespace; write '*' for any
                  rule: self.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__))
              maxObjects:
                default: 150000
                description: |-
                  maxObjects is the number of objects of one resource, apart from Events, above which
                  those who add the most can create no more.
                format: int32
                minimum: 1
                type: integer
              message:
                description: message is added to each refusal, and can say whom to
                  ask.
                maxLength: 200
                type: string
              mode:
                default: Enforce
                description: mode is Enforce, which refuses writes, or Warn or Audit,
                  which admit and record them.
                enum:
                - Enforce
                - Warn
                - Audit
                type: string
              quota:
                description: |-
                  quota is etcd's --quota-backend-bytes, such as 8Gi, from 64Mi to 1Ti. It cannot be seen from inside a
                  cluster. Defaults to that of the platform, or else to etcd's own default of 2Gi.
                maxLength: 24
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write etcd's quota as a size from 64Mi to 1Ti, such as
                    8Gi or 8G
                  rule: isQuantity(string(self)) && quantity(string(self)).compareTo(quantity('64Mi'))
                    >= 0 && quantity(string(self)).compareTo(quantity('1Ti')) <= 0
            type: object
          status:
            description: status says how full etcd is, what fills it, and who is being
              refused.
            properties:
              conditions:
                description: |-
                  conditions are Ready and Degraded. Ready is true when a write that is made now is
                  guarded. Degraded is true while etcd could fill all the same, and says why.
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
              fullTime:
                description: |-
                  fullTime is when used would reach the quota if nothing stopped it, at the pace of the last hour
                  or of the last ten minutes, whichever is faster. It is left out if that is over a year
                  away, and in Sluice's first two minutes.
                format: date-time
                type: string
              growingResources:
                description: growingResources lists up to five resources, with the
                  fastest-growing first.
                items:
                  description: StoredResource is what etcd holds of one resource.
                  properties:
                    growth:
                      description: growth is that of size within the last hour.
                      type: string
                    objects:
                      description: objects is how many there are.
                      format: int64
                      type: integer
                    resource:
                      description: resource is spelled as in deployments.apps.
                      type: string
                    size:
                      description: size is that of all of them. Before Kubernetes
                        1.34 it is a rough guess.
                      type: string
                  required:
                  - growth
                  - objects
                  - resource
                  - size
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-list-type: atomic
              growth:
                description: growth is that of used within the last hour, or since
                  Sluice started if that is less.
                type: string
              installation:
                description: |-
                  installation is the namespace and the name of the Sluice that wrote this status, such as
                  sluice-system/sluice. The commands find its history by that.
                maxLength: 320
                type: string
              largestResources:
                description: largestResources lists up to five resources, with the
                  largest first.
                items:
                  description: StoredResource is what etcd holds of one resource.
                  properties:
                    growth:
                      description: growth is that of size within the last hour.
                      type: string
                    objects:
                      description: objects is how many there are.
                      format: int64
                      type: integer
                    resource:
                      description: resource is spelled as in deployments.apps.
                      type: string
                    size:
                      description: size is that of all of them. Before Kubernetes
                        1.34 it is a rough guess.
                      type: string
                  required:
                  - growth
                  - objects
                  - resource
                  - size
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-list-type: atomic
              lastDegradedTime:
                description: lastDegradedTime is when one of the faults that make
                  the guard Degraded last began, happened or ended.
                format: date-time
                type: string
              lastReports:
                description: lastReports keeps a replica's counts from being added
                  twice. It is only for Sluice's own use.
                items:
                  description: ReportID identifies one addition to a policy's counts.
                  properties:
                    replica:
                      description: replica identifies a process of Sluice.
                      maxLength: 64
                      type: string
                    sequence:
                      description: sequence numbers that replica's reports on this
                        policy.
                      format: int64
                      type: integer
                  required:
                  - replica
                  - sequence
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the metadata.generation that the
                  conditions describe.
                format: int64
                type: integer
              overheadPercent:
                description: overheadPercent is how many bytes of the file 100 bytes
                  of objects take.
                format: int32
                type: integer
              quota:
                description: quota is the one that the guard goes by.
                type: string
              quotaSource:
                description: quotaSource is Spec, the name of a platform, or Assumed.
                type: string
              readTime:
                description: readTime is when the figures were read. They are left
                  out while the size is not known.
                format: date-time
                type: string
              refused:
                description: refused is how many of those were refused. Warn or Audit
                  mode admitted the rest.
                format: int64
                type: integer
              size:
                description: size is that of the file of etcd's largest member.
                type: string
              state:
                description: state is Open, Rationing or Full. It is the worst of
                  the last five minutes.
                type: string
              throttled:
                description: throttled is the number of writes that the guard has
                  refused, or would have in mode Enforce.
                format: int64
                type: integer
              topThrottled:
                description: topThrottled lists up to ten writers of those, with the
                  highest count first.
                items:
                  description: |-
                    ThrottledKey is a budget that went over its limit. Only the fields that
                    spec.per names are set. For example, per: [User] sets user.
                  properties:
                    count:
                      description: count is the number of this budget's requests that
                        were over the limit.
                      format: int64
                      type: integer
                    lastTime:
                      description: lastTime is when a request was last over this budget's
                        limit.
                      format: date-time
                      type: string
                    name:
                      description: |-
                        name is the name of the object that was written to. For a budget per Owner, it
                        is the name of the owner.
                      maxLength: 256
                      type: string
                    namespace:
                      description: namespace is the namespace that was written to.
                      maxLength: 256
                      type: string
                    override:
                      description: override is the override or the grant that the
                        budget is under, if any.
                      maxLength: 260
                      type: string
                    refused:
                      description: refused is how many of those were refused.
                      format: int64
                      type: integer
                    resource:
                      description: |-
                        resource is the resource that was written to. For a budget per Owner, it is
                        the kind of the owner.
                      maxLength: 256
                      type: string
                    user:
                      description: user is the authenticated username.
                      maxLength: 256
                      type: string
                    values:
                      description: values are the labels and user extras that spec.per
                        names, such as tenant=acme.
                      maxLength: 256
                      type: string
                  required:
                  - count
                  - lastTime
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              used:
                description: used is an estimate of how much of that file is in use.
                  The file does not shrink after a clean-up.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'a cluster has one StorageGuard: write name: cluster'
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
