package sluicetest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/sluicetest"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A test calls sluicetest.Start(t, 1) instead, and needs no Close.
func Example() {
	db, err := sluicetest.New(1)
	must(err)
	ctx, client := context.Background(), redis.NewClient(&redis.Options{Addr: db.Addr(0)})
	defer func() { must(errors.Join(client.Close(), db.Close())) }()

	client.Set(ctx, "greeting", "hello", 0)
	fmt.Println(client.Get(ctx, "greeting").Val())

	must(db.Flush())
	fmt.Println(client.DBSize(ctx).Val())
	// Output:
	// hello
	// 0
}

func ExampleCluster_Partition() {
	db, err := sluicetest.New(3)
	must(err)
	ctx := context.Background()
	east, west := redis.NewClient(&redis.Options{Addr: db.Addr(0)}), redis.NewClient(&redis.Options{Addr: db.Addr(2)})
	defer func() { must(errors.Join(east.Close(), west.Close(), db.Close())) }()

	db.Partition(2)
	fmt.Println(east.IncrBy(ctx, "visits", 10).Val(), west.IncrBy(ctx, "visits", 1).Val())

	must(db.Heal())
	must(db.Sync())
	fmt.Println(east.Get(ctx, "visits").Val(), west.Get(ctx, "visits").Val())
	// Output:
	// 10 1
	// 11 11
}
