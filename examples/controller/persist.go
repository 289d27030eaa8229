package main

import (
	"context"
	"errors"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxOutage is how long a write waits for the API server. After that the next reconcile finds the receipt in the stash.
	maxOutage = 10 * time.Minute
	tryTime   = 10 * time.Second
)

// persist is for a write that must also work during a shutdown, after the timeout, and
// across an outage. That is when the receipt matters most.
func persist(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxOutage)
	defer cancel()
	for {
		try, cancel := context.WithTimeout(ctx, tryTime)
		err := write(try)
		cancel()
		if !isOutage(err) || !sleep(ctx, time.Second) {
			return err
		}
	}
}

func isOutage(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered || errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err)
}
