package retry_test

import (
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/sealpost/sealpost/retry"
)

func ExampleSchedule() {
	policy := retry.Schedule(10*time.Second, 30*time.Second)
	for failures := 1; failures <= 3; failures++ {
		fmt.Println(policy.Next(failures))
	}
	// Output:
	// 10s true
	// 30s true
	// 0s false
}

func ExampleExponential() {
	policy := retry.Exponential(time.Minute, time.Hour, 12)
	fmt.Println(policy.Next(3))
	fmt.Println(policy.Next(11))
	// Output:
	// 4m0s true
	// 1h0m0s true
}

func ExampleFromBackOff() {
	policy := retry.FromBackOff(func() backoff.BackOff {
		return backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(time.Minute),
			backoff.WithMultiplier(5),
			backoff.WithMaxInterval(6*time.Hour),
			backoff.WithRandomizationFactor(0),
		)
	}, 8)
	fmt.Println(policy.Next(3))
	// Output: 25m0s true
}

func ExampleAfter() {
	fmt.Println(retry.After("120", time.Now()))
	// Output: 2m0s true
}
