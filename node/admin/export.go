package admin

// ExportRequest begins an export.
type ExportRequest struct {
	Format          string `json:"format"` // an rdb.Format
	SkipJylis       bool   `json:"skip_jylis"`
	DropFieldExpiry bool   `json:"drop_field_expiry"`
}

// Export is what an RDB file holds.
type Export struct {
	UnixMs             int64 `json:"unix_ms"` // its instant
	Bytes              int64 `json:"bytes"`
	Keys               int64 `json:"keys"`
	Libraries          int64 `json:"libraries"`
	SkippedJylis       int64 `json:"skipped_jylis_keys"`
	DroppedFieldExpiry int64 `json:"hashes_without_field_expiry"`
}
