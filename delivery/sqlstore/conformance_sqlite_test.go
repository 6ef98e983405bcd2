//go:build !race

package sqlstore_test

import (
	"testing"

	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/internal/testdb"
)

// The race detector instruments all of SQLite, which is Go here, and makes this
// take twenty times as long. It sees the store's own code in the other tests.
func TestSQLiteKeepsTheStoreContract(t *testing.T) {
	requireContract(t, database{"sqlite", testdb.SQLite(t), sqlstore.NewSQLite})
}
