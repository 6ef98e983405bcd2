package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
)

// An event published in the host's transaction stands or falls with it.
func ExampleStore_Tx() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection to :memory: would get a database of its own
	store, err := sqlstore.NewSQLite(db)
	check(err)
	check(store.Migrate(ctx))
	d, err := delivery.New(delivery.Config{Store: store, Profile: delivery.Standard()})
	check(err)

	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx, err := db.BeginTx(ctx, nil)
		check(err)
		// The host's own writes go here.
		_, err = d.Tenant("acme").PublishIn(ctx, store.Tx(tx), delivery.Message{Type: "invoice.paid", Key: "in_1"})
		check(err)
		check(end(tx))

		stats, err := d.Stats(ctx)
		check(err)
		fmt.Println("in the outbox:", stats.Outbox)
	}
	// Output:
	// in the outbox: 0
	// in the outbox: 1
}

// A host with a migration tool of its own writes each step to a file.
func ExampleStore_Migrations() {
	db, err := sql.Open("sqlite", "app.db") // never connected to
	check(err)
	defer db.Close()
	store, err := sqlstore.NewSQLite(db, sqlstore.WithPrefix("hooks_"))
	check(err)
	first := store.Migrations()[0]
	fmt.Printf("%04d_sealpost.up.sql\n", first.Version)
	// Output: 0001_sealpost.up.sql
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
