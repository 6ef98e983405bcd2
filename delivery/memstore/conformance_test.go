package memstore_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestKeepsTheStoreContract(t *testing.T) {
	require.NoError(t, storetest.TestStore(t.Context(), memstore.New()))
}

// A bubble fails if anything is left running, and its clock moves only when all
// in it are asleep, so this also shows that the store needs no polling.
func TestKeepsTheStoreContractInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, storetest.TestStore(t.Context(), memstore.New(), storetest.WithSeed(2)))
	})
}
