# The namespace tfsafe holds the states. It is in no file here, so that deleting what these describe cannot erase them.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: tfsafe}
---
# With --watch-namespace, a RoleBinding in each of those namespaces can take the place of this role's ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tfsafe-controller}
rules:
  - {apiGroups: [tfsafe.example.com], resources: [terraformdeployments], verbs: [get, list, watch, patch]}
  - {apiGroups: [tfsafe.example.com], resources: [terraformdeployments/status], verbs: [patch]}
  - {apiGroups: [tfsafe.example.com], resources: [terraformdeployments/finalizers], verbs: [update]}
  # Inputs, outputs and logs.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update, delete]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tfsafe-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tfsafe-controller}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: tfsafe}
---
# Telling whether the CustomResourceDefinition is being deleted, and whether a pod's node is in touch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tfsafe-controller-reader}
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [terraformdeployments.tfsafe.example.com], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tfsafe-controller-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tfsafe-controller-reader}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: tfsafe}
---
# The states and their locks, leader election, and telling whether a pod is gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller, namespace: tfsafe}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, update, patch, delete]}
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: tfsafe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: tfsafe}
