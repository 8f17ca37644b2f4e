---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ratelimitpolicies.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: RateLimitPolicy
    listKind: RateLimitPolicyList
    plural: ratelimitpolicies
    shortNames:
    - slp
    singular: ratelimitpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.algorithm
      name: Algorithm
      type: string
    - jsonPath: .spec.limit
      name: Limit
      type: integer
    - jsonPath: .spec.burst
      name: Burst
      type: integer
    - jsonPath: .spec.unit
      name: Unit
      type: string
    - jsonPath: .spec.period
      name: Period
      type: string
    - jsonPath: .spec.per
      name: Per
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.throttled
      name: Throttled
      type: integer
    - jsonPath: .status.refused
      name: Refused
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      priority: 1
      type: string
    - jsonPath: .status.storageBrake
      name: Brake
      priority: 1
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RateLimitPolicy limits the rate of writes in its own namespace. A write must
          fit within every policy that matches it, so adding a policy never loosens
          another policy's limit.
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
            description: spec says which writes are limited, and to what rate.
            properties:
              algorithm:
                default: TokenBucket
                description: |-
                  algorithm is how requests are counted. TokenBucket allows a burst and then a
                  steady rate. LeakyBucket spaces requests evenly, by delaying each one briefly.
                  FixedWindow allows limit requests in a window of one period, which opens with
                  the first request. SlidingWindow allows limit requests in any span of one
                  period.
                enum:
                - TokenBucket
                - LeakyBucket
                - FixedWindow
                - SlidingWindow
                type: string
              burst:
                description: |-
                  burst is how many requests a TokenBucket admits at once, or how many a
                  LeakyBucket can queue. At the rate of limit per period, the whole burst must
                  refill within 30 days. Defaults to limit.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              enforceWhen:
                description: enforceWhen makes the policy act as in mode Audit until
                  something is true of the cluster.
                properties:
                  storageAbove:
                    description: |-
                      storageAbove is a size of etcd's database, such as 6Gi. The policy is enforced from
                      when the database is larger, until it is below 90% of this. So that space can be
                      freed, the operation "*" then leaves out DELETE.
                      The policy acts within 30s. The size is that of etcd's file, which falls only after a
                      defragmentation.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a size of at least 1M, such as 6Gi or 1500Mi
                      rule: self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')
                        && quantity(self).isGreaterThan(quantity('999k'))
                required:
                - storageAbove
                type: object
              excludeResourceRules:
                description: |-
                  excludeResourceRules are resources and operations that the policy does not
                  limit, even if resourceRules matches them.
                items:
                  description: |-
                    ResourceRule selects writes by resource and operation. It is written like a
                    rule in a webhook configuration.
                  properties:
                    apiGroups:
                      description: |-
                        apiGroups are the API groups of the resources. "" is the core group. Defaults
                        to all groups.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: leave it out to match every group'
                        rule: size(self) > 0
                      - message: '''*'' covers every group: write it alone'
                        rule: size(self) == 1 || !('*' in self)
                      - message: write a group in lower case and without a version,
                          such as apps, or an empty string for the core group
                        rule: self.all(g, g == '*' || g.matches('^[-a-z0-9.]*$'))
                    operations:
                      description: |-
                        operations are any of CREATE, UPDATE, DELETE and CONNECT, or "*" for all. A
                        patch is an UPDATE, or a CREATE if it creates the object. An exec is a
                        CONNECT. Defaults to CREATE in resourceRules, and to all operations in
                        excludeResourceRules.
                        In resourceRules, a rule that selects a subresource must name its operations.
                      items:
                        description: Operation is a kind of write, as admission sees
                          it.
                        enum:
                        - CREATE
                        - UPDATE
                        - DELETE
                        - CONNECT
                        - '*'
                        type: string
                      maxItems: 5
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: write [''*''] for every operation'
                        rule: size(self) > 0
                      - message: '''*'' covers every operation: write it alone'
                        rule: size(self) == 1 || !('*' in self)
                    resources:
                      description: |-
                        resources are plural names such as pods, or subresources such as pods/exec.
                        "*" is every resource, "pods/*" is pods and their subresources, and "*/*" is
                        every resource and subresource.
                      items:
                        maxLength: 127
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: write [''*''] for every resource'
                        rule: size(self) > 0
                      - message: write a name such as pods or pods/exec; '*' stands
                          only for a whole name
                        rule: self.all(r, r.matches('^([*]|[-A-Za-z0-9.]+)(/([*]|[-A-Za-z0-9.]+))?$'))
                      - message: '''*/*'' covers everything: write it alone'
                        rule: size(self) == 1 || !('*/*' in self)
                      - message: '''*'' covers every resource: write only subresources
                          beside it'
                        rule: '!(''*'' in self) || self.all(r, r == ''*'' || r.contains(''/''))'
                      - message: 'a wildcard such as pods/* or */status covers another
                          entry: remove that entry'
                        rule: 'self.all(w, !w.contains(''/'') || !w.contains(''*'')
                          || w == ''*/*'' || self.all(r, r == w || !(w.endsWith(''/*'')
                          ? r.startsWith(w.replace(''*'', '''', 1)) : r.endsWith(w.substring(1)))))'
                  required:
                  - resources
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out to exclude nothing'
                  rule: size(self) > 0
              excludeSubjects:
                description: |-
                  excludeSubjects are users, groups and service accounts whose writes the policy
                  does not limit, even if subjects matches them.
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
                - message: 'must not be empty: leave it out to exclude nobody'
                  rule: size(self) > 0
              expiresAt:
                description: |-
                  expiresAt is the time after which the policy does nothing, in the form
                  2030-03-01T18:00:00Z.
                  The policy then stays until you delete it, unless sluice freeze made it.
                format: date-time
                type: string
              includeProtected:
                description: |-
                  includeProtected makes the policy also limit protected writers, such as nodes and
                  the garbage collector, and protected namespaces. Either every rule must then name
                  its resources, or every subject must be one named service account, or the unit must
                  be Losses. While Sluice is down, only a lockout on deletes stops a protected write.
                  Only a ClusterRateLimitPolicy may set it.
                  It never reaches Sluice's own writes and objects, system:apiserver, token and access
                  reviews, a protected writer's update of a node's status, or Leases and token requests in
                  a protected namespace. Protected writes are never held, and fail open after 1s.
                type: boolean
              limit:
                description: |-
                  limit is the number of requests that each budget allows per period, or with
                  unit, the number of KiB, MiB or Losses. A limit of 0 refuses every write that the
                  policy matches.
                  A cluster policy with a limit of 0 must give subjects, resourceRules, matchConditions or
                  a selector. After an edit of limit or burst, what was spent stays spent. An edit of
                  algorithm, period, slots, unit or per starts every budget afresh.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              lockout:
                description: |-
                  lockout keeps a budget shut once it has gone over its limit: for a time from 1s
                  to 24h, such as 30m, or with UntilReset until somebody makes a RateLimitGrant or
                  deletes the RateLimitLockout. Only a ClusterRateLimitPolicy may set it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write UntilReset, or a time from 1s to 24h, such as 30m
                  rule: self == 'UntilReset' || (self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('24h'))
              matchConditions:
                description: |-
                  matchConditions are tests in CEL, which must all be true for the policy to match
                  a write. They see object, oldObject, request, and the name and labels of
                  namespaceObject, as in a ValidatingAdmissionPolicy. A condition that fails does
                  not match, and one that is too costly does. Only a ClusterRateLimitPolicy may
                  have them.
                  There is no authorizer. Each may cost 20,000 of CEL's units, which is about a loop over
                  2,000 items, and a policy may read maps and lists with 10,000 entries in all. Name the
                  namespace labels that you read, because a loop over them makes Sluice keep every label
                  of every namespace in memory.
                items:
                  description: MatchCondition is a test of a write, in CEL.
                  properties:
                    expression:
                      description: expression must give true or false, such as object.type
                        == 'kubernetes.io/tls'.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    name:
                      description: name identifies the condition in the status.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write letters and digits, with '-', '_' or '.' between
                          them
                        rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                  required:
                  - expression
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out to match any content'
                  rule: size(self) > 0
              maxRetryAfter:
                description: |-
                  maxRetryAfter is the longest wait that a refused client is told in a Retry-After
                  header, such as 5m. kubectl and client-go sleep for that long, print nothing,
                  and then retry. A longer wait fails at once. It can be from 0s up to period,
                  and does not apply to a controller that serves other namespaces too. Defaults to
                  the installation's maxRetryAfter, which is 10s unless it was changed.
                  A RateLimitPolicy cannot raise it for deletes.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write whole hours, minutes and seconds, such as 30s or
                    5m; for a day, write 24h
                  rule: self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$')
              message:
                description: message is added to each refusal and warning. Use it
                  to say whom to ask for a higher limit.
                maxLength: 200
                type: string
              mode:
                default: Enforce
                description: |-
                  mode is what happens to a write that is over the limit. Enforce refuses the
                  write. Warn admits it and sends the client a warning. Audit admits it and only
                  records that it was over the limit.
                enum:
                - Enforce
                - Warn
                - Audit
                type: string
              namespaceSelector:
                description: |-
                  namespaceSelector restricts the policy to namespaces with matching labels.
                  Only a ClusterRateLimitPolicy may set it. Once it is set, writes to
                  cluster-scoped objects do not match.
                properties:
                  matchExpressions:
                    description: matchExpressions are further requirements on labels.
                    items:
                      description: LabelRequirement is a requirement on one label.
                      properties:
                        key:
                          description: key is the name of the label.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: |-
                            values are the label values that In and NotIn compare with. Leave them out for
                            Exists and DoesNotExist.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists
                          and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'must not be empty: leave it out to match any labels'
                      rule: size(self) > 0
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must have the given values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: 'must not be empty: leave it out to match any labels'
                      rule: size(self) > 0
                    - message: write each key as a label name, such as tier or example.com/tier
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-map-type: atomic
              objectSelector:
                description: |-
                  objectSelector restricts the policy to objects with matching labels. It is
                  enough that the new or the old version of the object matches. A client can
                  avoid the policy by changing its labels, so this catches accidents but does
                  not stop an adversary.
                  A scale, exec or eviction request has no labels.
                properties:
                  matchExpressions:
                    description: matchExpressions are further requirements on labels.
                    items:
                      description: LabelRequirement is a requirement on one label.
                      properties:
                        key:
                          description: key is the name of the label.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: |-
                            values are the label values that In and NotIn compare with. Leave them out for
                            Exists and DoesNotExist.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists
                          and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'must not be empty: leave it out to match any labels'
                      rule: size(self) > 0
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must have the given values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: 'must not be empty: leave it out to match any labels'
                      rule: size(self) > 0
                    - message: write each key as a label name, such as tier or example.com/tier
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-map-type: atomic
              olderThan:
                description: |-
                  olderThan is the age from which an object's deletion is a loss, from 0s to 8760h.
                  It goes only with unit: Losses, and defaults to 24h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write whole hours, minutes and seconds from 0s to 8760h,
                    such as 24h; for a week, write 168h
                  rule: self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                    && duration(self) <= duration('8760h')
              overrides:
                description: |-
                  overrides give some users or namespaces a different limit. The first override
                  that matches a write replaces the policy's limit and burst for that write. An
                  override is counted separately. To cap the total of all writers, add a second
                  policy.
                items:
                  description: Override is a different limit for some of the writes
                    that a policy matches.
                  properties:
                    burst:
                      description: |-
                        burst replaces the policy's burst for the writes that the override matches.
                        Defaults to the override's limit.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    limit:
                      description: limit replaces the policy's limit for the writes
                        that the override matches.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    name:
                      description: |-
                        name identifies the override, and appears in refusals. Renaming an override
                        resets its budgets.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write letters and digits, with '-', '_' or '.' between
                          them
                        rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                    namespaceSelector:
                      description: |-
                        namespaceSelector selects, by label, the namespaces that the override is for.
                        Only a ClusterRateLimitPolicy may set it. If subjects is set too, a write must
                        match both.
                      properties:
                        matchExpressions:
                          description: matchExpressions are further requirements on
                            labels.
                          items:
                            description: LabelRequirement is a requirement on one
                              label.
                            properties:
                              key:
                                description: key is the name of the label.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: operator is In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: |-
                                  values are the label values that In and NotIn compare with. Leave them out for
                                  Exists and DoesNotExist.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 64
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: give values with In and NotIn, and none with
                                Exists and DoesNotExist
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                          x-kubernetes-validations:
                          - message: 'must not be empty: leave it out to match any
                              labels'
                            rule: size(self) > 0
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: matchLabels are labels that must have the given
                            values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: 'must not be empty: leave it out to match any
                              labels'
                            rule: size(self) > 0
                          - message: write each key as a label name, such as tier
                              or example.com/tier
                            rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      type: object
                      x-kubernetes-map-type: atomic
                    subjects:
                      description: subjects are the users, groups and service accounts
                        that the override is for.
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
                        - message: 'only a ServiceAccount has a namespace: remove
                            namespace'
                          rule: self.kind == 'ServiceAccount' || !has(self.__namespace__)
                        - message: 'write a ServiceAccount''s own name, such as name:
                            runner, and its namespace in namespace'
                          rule: self.kind != 'ServiceAccount' || self.name.matches('^[-a-z0-9.*]+$')
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: name a subject, or leave it out
                          and give a namespaceSelector'
                        rule: size(self) > 0
                  required:
                  - limit
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'say whom the override is for: give subjects or a namespaceSelector'
                    rule: has(self.subjects) || has(self.namespaceSelector)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              per:
                default:
                - User
                - Namespace
                description: |-
                  per says who or what gets a separate budget, which is an allowance of limit
                  requests per period. List any of User, Namespace, Resource, Object and Owner.
                  For example, [User, Namespace] gives each user a budget in each namespace.
                  NamespaceLabel:KEY, ObjectLabel:KEY and UserExtra:KEY give a budget to each
                  value of that key. A write with no such value is counted by its namespace for
                  the first, and by its user for the others. Write [Policy] alone for one budget
                  that all matching writes share.
                  Under Namespace, all cluster-scoped writes share one budget. Resource includes the
                  subresources. Under Owner, an object with no controlling owner is counted by its user.
                  Under ObjectLabel, an update goes by the old object's label.
                items:
                  description: |-
                    Dimension is a property of a write, such as its user, by which a policy keeps
                    separate budgets.
                  maxLength: 332
                  type: string
                maxItems: 6
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: write User, Namespace, Resource, Object, Owner or Policy,
                    or a key with no space before it, as in NamespaceLabel:tenant,
                    ObjectLabel:app or UserExtra:scopes
                  rule: self.all(d, d in ['User', 'Namespace', 'Resource', 'Object',
                    'Owner', 'Policy'] || d.matches('^((Namespace|Object)Label:([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?|UserExtra:[!-~]+)$'))
                - message: 'must not be empty: write [Policy] for one budget that
                    all share'
                  rule: size(self) > 0
                - message: 'Policy is one budget for all: write it alone, or leave
                    it out'
                  rule: size(self) == 1 || !('Policy' in self)
              period:
                description: |-
                  period is whole hours, minutes and seconds from 1s to 24h, such as 90s or
                  1h30m. It is the span of time that limit applies to.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write whole hours, minutes and seconds, such as 90s, 1m
                    or 1h30m; for a day, write 24h
                  rule: self != '' && self.matches('^([0-9]+h)?([0-9]+m)?([0-9]+s)?$')
                - message: write a period from 1s to 24h
                  rule: '!self.matches(''^([0-9]+[hms]){1,3}$'') || (self.matches(''^([0-9]{1,6}[hms]){1,3}$'')
                    && duration(self) >= duration(''1s'') && duration(self) <= duration(''24h''))'
              resourceRules:
                description: |-
                  resourceRules are the resources and operations that the policy limits.
                  Defaults to CREATE of every resource, or in Losses to DELETE.
                  A wildcard here never matches Events,
                  because controllers use them to report a refusal. Nor does it match the updates
                  and deletes of Kubernetes' workload controllers, such as those of a scale-down.
                  To limit either, name the resource.
                items:
                  description: |-
                    ResourceRule selects writes by resource and operation. It is written like a
                    rule in a webhook configuration.
                  properties:
                    apiGroups:
                      description: |-
                        apiGroups are the API groups of the resources. "" is the core group. Defaults
                        to all groups.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: leave it out to match every group'
                        rule: size(self) > 0
                      - message: '''*'' covers every group: write it alone'
                        rule: size(self) == 1 || !('*' in self)
                      - message: write a group in lower case and without a version,
                          such as apps, or an empty string for the core group
                        rule: self.all(g, g == '*' || g.matches('^[-a-z0-9.]*$'))
                    operations:
                      description: |-
                        operations are any of CREATE, UPDATE, DELETE and CONNECT, or "*" for all. A
                        patch is an UPDATE, or a CREATE if it creates the object. An exec is a
                        CONNECT. Defaults to CREATE in resourceRules, and to all operations in
                        excludeResourceRules.
                        In resourceRules, a rule that selects a subresource must name its operations.
                      items:
                        description: Operation is a kind of write, as admission sees
                          it.
                        enum:
                        - CREATE
                        - UPDATE
                        - DELETE
                        - CONNECT
                        - '*'
                        type: string
                      maxItems: 5
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: write [''*''] for every operation'
                        rule: size(self) > 0
                      - message: '''*'' covers every operation: write it alone'
                        rule: size(self) == 1 || !('*' in self)
                    resources:
                      description: |-
                        resources are plural names such as pods, or subresources such as pods/exec.
                        "*" is every resource, "pods/*" is pods and their subresources, and "*/*" is
                        every resource and subresource.
                      items:
                        maxLength: 127
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'must not be empty: write [''*''] for every resource'
                        rule: size(self) > 0
                      - message: write a name such as pods or pods/exec; '*' stands
                          only for a whole name
                        rule: self.all(r, r.matches('^([*]|[-A-Za-z0-9.]+)(/([*]|[-A-Za-z0-9.]+))?$'))
                      - message: '''*/*'' covers everything: write it alone'
                        rule: size(self) == 1 || !('*/*' in self)
                      - message: '''*'' covers every resource: write only subresources
                          beside it'
                        rule: '!(''*'' in self) || self.all(r, r == ''*'' || r.contains(''/''))'
                      - message: 'a wildcard such as pods/* or */status covers another
                          entry: remove that entry'
                        rule: 'self.all(w, !w.contains(''/'') || !w.contains(''*'')
                          || w == ''*/*'' || self.all(r, r == w || !(w.endsWith(''/*'')
                          ? r.startsWith(w.replace(''*'', '''', 1)) : r.endsWith(w.substring(1)))))'
                  required:
                  - resources
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'must not be empty: leave it out to match every create'
                  rule: size(self) > 0
                - message: a rule that names a subresource must name its operations,
                    such as [CONNECT] for pods/exec or [UPDATE] for pods/status
                  rule: self.all(r, has(r.operations) || r.resources.all(n, !n.contains('/')))
              slots:
                description: |-
                  slots is the number of parts that a SlidingWindow cuts its period into. A
                  request can count for up to one slot longer than the period, so more slots are
                  more precise, but take more memory. Defaults to 10.
                format: int32
                maximum: 20
                minimum: 1
                type: integer
              subjects:
                description: |-
                  subjects are the users, groups and service accounts whose writes the policy
                  limits. Defaults to everyone.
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
                - message: 'must not be empty: leave it out to match everyone'
                  rule: size(self) > 0
              unit:
                description: |-
                  unit is what limit and burst count, in overrides too: Requests, KiB, MiB or Losses. In
                  bytes, a write costs the size of its new object as JSON, rounded up to a whole
                  KiB. A write that stores no new object, such as a delete, costs 1 KiB. Losses counts
                  only deletes, by what they destroy: an old workload or volume claim costs 10, most
                  other old objects 1, and a young or finished one nothing. Only a
                  ClusterRateLimitPolicy may count Losses. Changing the unit resets the counts.
                  Defaults to Requests.
                  A limit in bytes can be up to 1,000,000 KiB or 976 MiB, and an object that is larger
                  than the whole budget is always refused. A write that is otherwise free costs each whole
                  KiB that it adds, and a delete that stores a terminating object again costs its size. A
                  write to scale shows only a small object, so limit those by number.
                enum:
                - Requests
                - KiB
                - MiB
                - Losses
                type: string
            required:
            - limit
            - period
            type: object
            x-kubernetes-validations:
            - fieldPath: .burst
              message: 'only TokenBucket and LeakyBucket have a burst: remove burst,
                or choose one of them'
              rule: '!has(self.burst) || self.algorithm in [''TokenBucket'', ''LeakyBucket'']'
            - fieldPath: .overrides
              message: 'only TokenBucket and LeakyBucket have a burst: remove burst,
                or choose one of them'
              rule: '!has(self.overrides) || self.algorithm in [''TokenBucket'', ''LeakyBucket'']
                || self.overrides.all(o, !has(o.burst))'
            - fieldPath: .slots
              message: 'only SlidingWindow has slots: remove slots, or write algorithm:
                SlidingWindow'
              rule: '!has(self.slots) || self.algorithm == ''SlidingWindow'''
            - fieldPath: .burst
              message: 'the bucket must refill within 30 days: lower burst, or raise
                limit'
              rule: '!has(self.burst) || self.limit == 0 || !self.period.matches(''^([0-9]{1,6}[hms]){1,3}$'')
                || self.burst * duration(self.period).getSeconds() <= self.limit *
                2592000'
            - fieldPath: .overrides
              message: 'the bucket must refill within 30 days: lower burst, or raise
                limit'
              rule: '!has(self.overrides) || !self.period.matches(''^([0-9]{1,6}[hms]){1,3}$'')
                || self.overrides.all(o, !has(o.burst) || o.limit == 0 || o.burst
                * duration(self.period).getSeconds() <= o.limit * 2592000)'
            - fieldPath: .maxRetryAfter
              message: write a maxRetryAfter that is no longer than period
              rule: '!has(self.maxRetryAfter) || !self.maxRetryAfter.matches(''^([0-9]{1,6}[hms]){1,3}$'')
                || !self.period.matches(''^([0-9]{1,6}[hms]){1,3}$'') || duration(self.maxRetryAfter)
                <= duration(self.period)'
            - fieldPath: .unit
              message: 'a limit or a burst can be 976 MiB at most: lower it, and shorten
                period to keep the rate'
              rule: '!has(self.unit) || self.unit != ''MiB'' || (self.limit <= 976
                && self.?burst.orValue(0) <= 976 && (!has(self.overrides) || self.overrides.all(o,
                o.limit <= 976 && o.?burst.orValue(0) <= 976)))'
            - fieldPath: .olderThan
              message: 'only a policy in Losses has olderThan: write unit: Losses,
                or remove olderThan'
              rule: '!has(self.olderThan) || self.?unit.orValue(''Requests'') == ''Losses'''
            - fieldPath: .resourceRules
              message: 'Losses counts only deletes: write operations: [DELETE], or
                leave operations out'
              rule: self.?unit.orValue('Requests') != 'Losses' || !has(self.resourceRules)
                || self.resourceRules.all(r, !has(r.operations) || r.operations ==
                ['DELETE'])
          status:
            description: status says whether the policy is in force, and who has gone
              over its limit.
            properties:
              conditions:
                description: |-
                  conditions are Ready and Degraded. Ready is true when a matching write that is
                  made now is counted. If Ready is false, its message says why. Degraded is true
                  while a fault may let more writes pass than the limit, and for five minutes after.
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
              faults:
                description: |-
                  faults are those of this policy alone, from the last five minutes. The Degraded
                  condition describes them, along with the faults that touch every policy.
                items:
                  description: PolicyFault is something that has made one policy's
                    count inexact.
                  properties:
                    cause:
                      description: cause is a reason of the Degraded condition, a
                        slash, and perhaps a name.
                      maxLength: 64
                      type: string
                    condition:
                      description: condition names one of the matchConditions, if
                        the fault is in one.
                      maxLength: 320
                      type: string
                    lastTime:
                      description: lastTime is when the fault last happened.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - lastTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              installation:
                description: |-
                  installation is the namespace and the name of the Sluice that wrote this status, such as
                  sluice-system/sluice. The commands find its history by that.
                maxLength: 320
                type: string
              lastDegradedTime:
                description: |-
                  lastDegradedTime is when one of the faults that make the policy Degraded last
                  began, happened or ended. The condition's message has the time of each fault.
                format: date-time
                type: string
              lastReports:
                description: |-
                  lastReports says which report of each replica was last added to throttled and
                  topThrottled, so that none is added twice. It is only for Sluice's own use.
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
              lockouts:
                description: |-
                  lockouts are the budgets that spec.lockout has shut. This is a view of the
                  policy's RateLimitLockout objects, and editing it ends none of them.
                items:
                  description: Lockout is a budget that is shut.
                  properties:
                    budget:
                      description: budget says in words whose budget it is.
                      maxLength: 256
                      type: string
                    id:
                      description: id is a hash that tells the budget from others.
                      maxLength: 64
                      type: string
                    name:
                      description: name is that of the RateLimitLockout.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is where that write went.
                      maxLength: 256
                      type: string
                    override:
                      description: override is the override that the budget is under,
                        if any.
                      maxLength: 260
                      type: string
                    predicted:
                      description: |-
                        predicted is true if the policy was not being enforced at that time. Such an
                        entry is dropped when enforcement starts.
                      type: boolean
                    since:
                      description: since is when the budget was shut.
                      format: date-time
                      type: string
                    user:
                      description: user made the write that shut the budget.
                      maxLength: 256
                      type: string
                  required:
                  - budget
                  - id
                  - since
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: |-
                  observedGeneration is the metadata.generation of the policy that the
                  conditions describe.
                format: int64
                type: integer
              refused:
                description: refused is how many of those were refused. Warn or Audit
                  mode admitted the rest.
                format: int64
                type: integer
              shut:
                description: shut is the number of entries in lockouts.
                format: int32
                type: integer
              storageBrake:
                description: |-
                  storageBrake is set if the policy has enforceWhen. It is Engaged while etcd is
                  over the threshold, and Standby while the policy acts as in mode Audit.
                maxLength: 32
                type: string
              throttled:
                description: |-
                  throttled is the number of requests that were over the limit. It includes
                  those that Warn or Audit mode admitted.
                format: int64
                type: integer
              topThrottled:
                description: |-
                  topThrottled lists up to ten budgets that were over the limit most often, with
                  the highest count first.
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
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.namespaceSelector
          message: 'a RateLimitPolicy sees only its own namespace: remove namespaceSelector,
            or write a ClusterRateLimitPolicy'
          rule: '!has(self.spec.namespaceSelector)'
        - fieldPath: .spec.overrides
          message: 'a RateLimitPolicy sees only its own namespace: remove namespaceSelector,
            or write a ClusterRateLimitPolicy'
          rule: '!has(self.spec.overrides) || self.spec.overrides.all(o, !has(o.namespaceSelector))'
        - fieldPath: .spec.matchConditions
          message: 'only a ClusterRateLimitPolicy can have matchConditions: remove
            it, or write that kind'
          rule: '!has(self.spec.matchConditions)'
        - fieldPath: .spec.includeProtected
          message: 'only a ClusterRateLimitPolicy can have includeProtected: remove
            it, or write that kind'
          rule: '!self.spec.?includeProtected.orValue(false)'
        - fieldPath: .spec.lockout
          message: 'only a ClusterRateLimitPolicy can have lockout: remove it, or
            write that kind'
          rule: '!has(self.spec.lockout)'
        - fieldPath: .spec.unit
          message: 'only a ClusterRateLimitPolicy can count Losses: write that kind,
            with a namespaceSelector for this namespace'
          rule: self.spec.?unit.orValue('Requests') != 'Losses'
    served: true
    storage: true
    subresources:
      status: {}
