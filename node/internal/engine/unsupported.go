package engine

import (
	"fmt"
	"slices"
	"strings"
)

// unsupported lists the parts of Redis that Sluice lacks, so that their commands are not taken for typing errors.
var unsupported = []struct{ what, commands string }{

	{"this command", "SORT SORT_RO LCS SUBSTR MOVE SWAPDB DUMP RESTORE"},

	{"geospatial indexes", "GEOADD GEODIST GEOHASH GEOPOS GEOSEARCH GEOSEARCHSTORE GEORADIUS GEORADIUSBYMEMBER"},
	{"unions, intersections and differences of sorted sets", "ZUNION ZUNIONSTORE ZINTER ZINTERSTORE ZINTERCARD ZDIFF ZDIFFSTORE"},
}

// lacking returns why a word is no command here, if it is one in Redis. Clients
// that probe for a feature look for the words that it starts with.
func lacking(word string) (string, bool) {
	for _, part := range unsupported {
		if slices.Contains(strings.Fields(part.commands), strings.ToUpper(word)) {
			return fmt.Sprintf("ERR unknown command '%s': Sluice does not support %s", word, part.what), true
		}
	}
	return "", false
}
