package backend

import (
	"cmp"
	"net/url"
	"strings"
)

// Local keeps the state in the file at path, or if that is empty, among the
// deployment's own files under the engine's directory.
func Local(path string) Config {
	return typed("local", map[string]string{"path": path})
}

// HTTPSettings configure [HTTP]. Only Address is required.
type HTTPSettings struct {
	Address string
	// Without LockAddress nothing is locked. UnlockAddress defaults to it.
	LockAddress, UnlockAddress string
	// The methods default to LOCK and UNLOCK.
	LockMethod, UnlockMethod string
	Username, Password       string
}

// HTTP keeps the state at a URL. It has no workspaces.
func HTTP(s HTTPSettings) Config {
	return typed("http", map[string]string{
		"address": s.Address, "username": s.Username, "password": s.Password,
		"lock_address": s.LockAddress, "unlock_address": cmp.Or(s.UnlockAddress, s.LockAddress),
		"lock_method": s.LockMethod, "unlock_method": s.UnlockMethod,
	})
}

// GitLabSettings configure [GitLab].
type GitLabSettings struct {
	// URL is the instance, by default https://gitlab.com.
	URL string
	// Project is a number, or a path such as "group/project".
	Project string
	// Name is the state's name, by default "{id}-{workspace}".
	Name string
	// Token is a personal, project or job token of Username, which defaults to a
	// job's: "gitlab-ci-token".
	Username, Token string
}

// GitLab keeps the state in a GitLab project, with locking.
func GitLab(s GitLabSettings) Config {
	name := url.PathEscape(cmp.Or(s.Name, idMark+"-"+workspaceMark))
	for _, mark := range []string{idMark, workspaceMark} {
		name = strings.ReplaceAll(name, url.PathEscape(mark), mark)
	}
	address := strings.TrimRight(cmp.Or(s.URL, "https://gitlab.com"), "/") +
		"/api/v4/projects/" + url.PathEscape(s.Project) + "/terraform/state/" + name
	if s.Token != "" { // without a name Terraform would not send it
		s.Username = cmp.Or(s.Username, "gitlab-ci-token")
	}
	return HTTP(HTTPSettings{
		Address: address, LockAddress: address + "/lock", LockMethod: "POST", UnlockMethod: "DELETE",
		Username: s.Username, Password: s.Token,
	})
}

// Kubernetes keeps the state in Secrets of a namespace, named after the
// deployment's ID. In a pod it uses the service account, unless a kubeconfig or a
// host is set; elsewhere set "config_path" through [Config.With].
func Kubernetes(namespace string) Config {
	return typed("kubernetes", map[string]string{"namespace": namespace, "secret_suffix": idMark})
}

// S3Settings configure [S3]. Only Bucket is required.
type S3Settings struct {
	Bucket string
	// Key defaults to "{id}.tfstate".
	Key    string
	Region string
	// Endpoint is the URL of a store that is not AWS. It turns on path-style
	// addresses, and turns off the checks that only AWS answers and the upload
	// checksums that other stores refuse.
	Endpoint string
	// LockFile locks with an object beside the state. It needs version 1.10.
	LockFile bool
	// Without keys the usual AWS credentials apply.
	AccessKey, SecretKey, Token string
}

// S3 keeps the state in an S3 bucket.
func S3(s S3Settings) Config {
	c := typed("s3", map[string]string{
		"bucket": s.Bucket, "key": cmp.Or(s.Key, idMark+".tfstate"), "region": s.Region,
		"access_key": s.AccessKey, "secret_key": s.SecretKey, "token": s.Token,
	})
	if s.LockFile {
		c.Settings["use_lockfile"] = true
	}
	if s.Endpoint != "" {
		c.Settings["endpoints"] = map[string]any{"s3": s.Endpoint}
		c.Settings["region"] = cmp.Or(s.Region, "us-east-1")
		for _, name := range []string{
			"use_path_style", "skip_credentials_validation", "skip_region_validation",
			"skip_metadata_api_check", "skip_requesting_account_id", "skip_s3_checksum",
		} {
			c.Settings[name] = true
		}
	}
	return c
}

// Postgres keeps the state in a PostgreSQL schema, by default "{id}". The
// connection string is a URL or a list of key=value pairs.
func Postgres(connection, schema string) Config {
	return typed("pg", map[string]string{"conn_str": connection, "schema_name": cmp.Or(schema, idMark)})
}

// ConsulSettings configure [Consul]. All are optional.
type ConsulSettings struct {
	// Address is host:port, optionally after http:// or https://.
	Address string
	// Path defaults to "tfsafe/{id}".
	Path  string
	Token string
}

// Consul keeps the state in Consul's key-value store.
func Consul(s ConsulSettings) Config {
	scheme, address, ok := strings.Cut(s.Address, "://")
	if !ok {
		scheme, address = "", s.Address
	}
	return typed("consul", map[string]string{
		"address": address, "scheme": scheme, "path": cmp.Or(s.Path, "tfsafe/"+idMark), "access_token": s.Token,
	})
}

// AzureRMSettings configure [AzureRM]. StorageAccount and Container are required,
// and one way into the account: ResourceGroup, AccessKey, SASToken, or the setting
// "use_azuread_auth" through [Config.With]. The variables ARM_ACCESS_KEY,
// ARM_SAS_TOKEN and ARM_USE_AZUREAD count too. A call that lacks any of this is Invalid.
type AzureRMSettings struct {
	ResourceGroup, StorageAccount, Container string
	// Key defaults to "{id}.tfstate".
	Key string
	// Without either of these the usual Azure credentials look up the account's
	// key in ResourceGroup.
	AccessKey, SASToken string
}

// AzureRM keeps the state in an Azure blob.
func AzureRM(s AzureRMSettings) Config {
	return typed("azurerm", map[string]string{
		"resource_group_name": s.ResourceGroup, "storage_account_name": s.StorageAccount,
		"container_name": s.Container, "key": cmp.Or(s.Key, idMark+".tfstate"),
		"access_key": s.AccessKey, "sas_token": s.SASToken,
	})
}

// GCSSettings configure [GCS]. Only Bucket is required.
type GCSSettings struct {
	Bucket string
	// Prefix defaults to "{id}".
	Prefix string
	// Credentials is a key file's path or content. Without it the usual Google
	// credentials apply.
	Credentials string
}

// GCS keeps the state in a Google Cloud Storage bucket.
func GCS(s GCSSettings) Config {
	return typed("gcs", map[string]string{
		"bucket": s.Bucket, "prefix": cmp.Or(s.Prefix, idMark), "credentials": s.Credentials,
	})
}

// typed leaves out empty settings, so that the backend's defaults apply.
func typed(backendType string, settings map[string]string) Config {
	c := Config{Type: backendType, Settings: map[string]any{}}
	for name, value := range settings {
		if value != "" {
			c.Settings[name] = value
		}
	}
	return c
}
