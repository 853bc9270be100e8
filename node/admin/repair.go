package admin

// Repair is the result of `sluice node admin repair`.
type Repair struct {
	DryRun   bool     `json:"dry_run"`
	Repaired bool     `json:"repaired"`
	Epoch    uint64   `json:"epoch"`
	Damage   []string `json:"damage"`             // each thing that cannot be read; empty if the data is sound
	Gone     []string `json:"gone"`               // what cannot be saved; empty if everything can
	Keys     int64    `json:"keys"`               // that were saved; a dry run does not count them
	Original string   `json:"original,omitempty"` // the folder that keeps the damaged files
}
