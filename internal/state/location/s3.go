package location

// fitS3 rewrites the caller's settings for a Terraform that predates some of them.
// Only Settings change, so the state's identity is the same for every version.
func (l *Location) fitS3(r Request) {
	if r.OldS3 || r.NoS3SkipChecksum {
		delete(l.Settings, "skip_s3_checksum")
	}
	if r.OldS3 || r.NoS3SkipAccount {
		delete(l.Settings, "skip_requesting_account_id")
	}
	if !r.OldS3 {
		return
	}
	if endpoints, ok := l.Settings["endpoints"].(map[string]any); ok && endpoints["s3"] != nil {
		l.Settings["endpoint"] = endpoints["s3"]
		delete(l.Settings, "endpoints")
	}
	if style := l.Settings["use_path_style"]; style != nil {
		l.Settings["force_path_style"] = style
	}
	delete(l.Settings, "use_path_style")
}
