package main

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// writeKubeconfig gives Terraform's backend the very cluster and login that client-go has
// chosen for the controller, whether from the pod, from a flag or from several files.
func writeKubeconfig(path string, c *rest.Config) error {
	user := &api.AuthInfo{
		TokenFile: c.BearerTokenFile, Username: c.Username, Password: c.Password, Exec: c.ExecProvider, AuthProvider: c.AuthProvider,
		ClientCertificate: c.CertFile, ClientCertificateData: c.CertData, ClientKey: c.KeyFile, ClientKeyData: c.KeyData,
		Impersonate: c.Impersonate.UserName, ImpersonateGroups: c.Impersonate.Groups,
	}
	if c.BearerTokenFile == "" { // a token in a file is rotated, so a copy would expire
		user.Token = c.BearerToken
	}
	const name = "controller"
	return clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		AuthInfos:      map[string]*api.AuthInfo{name: user},
		Clusters: map[string]*api.Cluster{name: {
			Server: c.Host, TLSServerName: c.ServerName, InsecureSkipTLSVerify: c.Insecure, CertificateAuthority: c.CAFile, CertificateAuthorityData: c.CAData,
		}},
	}, path)
}
