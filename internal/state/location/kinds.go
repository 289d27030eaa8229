package location

// kind is what is known of one type of backend.
type kind struct {
	// identity lists the settings that name a state. Any type that has none
	// listed is identified by all its settings but the credentials.
	identity []string
	// env maps settings to the variables that the backend falls back on.
	env map[string]string
}

var kinds = map[string]kind{
	"local": {identity: []string{"path", "workspace_dir"}},
	"http": {
		identity: []string{"address"},
		env: map[string]string{
			"address": "TF_HTTP_ADDRESS", "lock_address": "TF_HTTP_LOCK_ADDRESS", "unlock_address": "TF_HTTP_UNLOCK_ADDRESS",
			"update_method": "TF_HTTP_UPDATE_METHOD", "lock_method": "TF_HTTP_LOCK_METHOD", "unlock_method": "TF_HTTP_UNLOCK_METHOD",
			"username": "TF_HTTP_USERNAME", "password": "TF_HTTP_PASSWORD",
			"client_certificate_pem": "TF_HTTP_CLIENT_CERTIFICATE_PEM", "client_private_key_pem": "TF_HTTP_CLIENT_PRIVATE_KEY_PEM",
			"client_ca_certificate_pem": "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM",
		},
	},
	"pg": {
		identity: []string{"conn_str", "schema_name", "table_name"},
		env:      map[string]string{"conn_str": "PG_CONN_STR", "schema_name": "PG_SCHEMA_NAME", "table_name": "PG_TABLE_NAME"},
	},
	"consul": {
		identity: []string{"address", "datacenter", "path"},
		env:      map[string]string{"address": "CONSUL_HTTP_ADDR", "access_token": "CONSUL_HTTP_TOKEN", "http_auth": "CONSUL_HTTP_AUTH"},
	},
	"kubernetes": {
		identity: []string{"host", "config_context", "config_context_cluster", "namespace", "secret_suffix"},
		env: map[string]string{
			"host": "KUBE_HOST", "namespace": "KUBE_NAMESPACE", "in_cluster_config": "KUBE_IN_CLUSTER_CONFIG",
			"config_path": "KUBE_CONFIG_PATH", "config_paths": "KUBE_CONFIG_PATHS", "config_context": "KUBE_CTX",
			"config_context_cluster": "KUBE_CTX_CLUSTER", "config_context_auth_info": "KUBE_CTX_AUTH_INFO",
			"token": "KUBE_TOKEN", "username": "KUBE_USER", "password": "KUBE_PASSWORD", "insecure": "KUBE_INSECURE",
			"client_certificate": "KUBE_CLIENT_CERT_DATA", "client_key": "KUBE_CLIENT_KEY_DATA",
			"cluster_ca_certificate": "KUBE_CLUSTER_CA_CERT_DATA", "proxy_url": "KUBE_PROXY_URL",
		},
	},
	"s3": {
		identity: []string{"endpoint", "endpoints.s3", "bucket", "key", "workspace_key_prefix"},
		env: map[string]string{
			"endpoint": "AWS_S3_ENDPOINT", "endpoints.s3": "AWS_ENDPOINT_URL_S3",
			"dynamodb_endpoint": "AWS_DYNAMODB_ENDPOINT", "endpoints.dynamodb": "AWS_ENDPOINT_URL_DYNAMODB",
			"access_key": "AWS_ACCESS_KEY_ID", "secret_key": "AWS_SECRET_ACCESS_KEY", "token": "AWS_SESSION_TOKEN",
			"sse_customer_key": "AWS_SSE_CUSTOMER_KEY",
		},
	},
	"azurerm": {
		identity: []string{"storage_account_name", "container_name", "key"},
		env: map[string]string{
			"access_key": "ARM_ACCESS_KEY", "sas_token": "ARM_SAS_TOKEN", "client_secret": "ARM_CLIENT_SECRET",
			"client_certificate_password": "ARM_CLIENT_CERTIFICATE_PASSWORD", "oidc_token": "ARM_OIDC_TOKEN",
			"oidc_request_token": "ARM_OIDC_REQUEST_TOKEN", "use_azuread_auth": "ARM_USE_AZUREAD",
		},
	},
	"gcs": {
		identity: []string{"bucket", "prefix"},
		env: map[string]string{
			"credentials": "GOOGLE_BACKEND_CREDENTIALS", "access_token": "GOOGLE_OAUTH_ACCESS_TOKEN", "encryption_key": "GOOGLE_ENCRYPTION_KEY",
		},
	},
	"oss": {
		identity: []string{"bucket", "prefix", "key"},
		env:      map[string]string{"access_key": "ALICLOUD_ACCESS_KEY", "secret_key": "ALICLOUD_SECRET_KEY", "security_token": "ALICLOUD_SECURITY_TOKEN"},
	},
	"cos": {
		identity: []string{"bucket", "prefix", "key"},
		env:      map[string]string{"secret_id": "TENCENTCLOUD_SECRET_ID", "secret_key": "TENCENTCLOUD_SECRET_KEY", "security_token": "TENCENTCLOUD_SECURITY_TOKEN"},
	},
	"oci":    {identity: []string{"namespace", "bucket", "key", "workspace_key_prefix"}},
	"remote": {identity: []string{"hostname", "organization", "workspaces.name", "workspaces.prefix"}},
	"cloud": {
		identity: []string{"hostname", "organization", "workspaces.name"},
		env:      map[string]string{"hostname": "TF_CLOUD_HOSTNAME", "organization": "TF_CLOUD_ORGANIZATION", "workspaces.project": "TF_CLOUD_PROJECT"},
	},
}

// required lists the settings without which a block leaves it to its user to say where the state is.
var required = map[string][]string{
	"local": {"path"}, "http": {"address"}, "pg": {"conn_str"}, "consul": {"path"}, "kubernetes": {"secret_suffix"},
	"s3": {"bucket", "key"}, "azurerm": {"storage_account_name", "container_name", "key"},
	"gcs": {"bucket"}, "oss": {"bucket"}, "cos": {"bucket"}, "oci": {"namespace", "bucket"},
	"remote": {"organization", "workspaces"}, "cloud": {"organization", "workspaces"},
}

// NamesAState reports whether a block of that type, with the settings that isSet picks, leads to a state all by itself.
func NamesAState(backendType string, isSet func(setting string) bool) bool {
	for _, setting := range required[backendType] {
		if !isSet(setting) {
			return false
		}
	}
	return required[backendType] != nil
}
