package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"

	actionscache "github.com/tonistiigi/go-actions-cache"

	"github.com/paddock/paddock/e2e/cache"
	"github.com/paddock/paddock/e2e/githubsim"
)

// useCache runs the cache server beside the cluster, where no container can run.
func (d demo) useCache(ctx context.Context) error {
	heading("Two builds ask the cache server for a layer, with BuildKit's client and a job's token")
	dir, err := os.MkdirTemp("", "paddock-cache-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	github := httptest.NewServer(githubsim.Issuer{})
	defer github.Close()
	server, err := cache.StartServer(ctx, dir, nil, "--storage=file://"+dir, "--issuer="+github.URL)
	if err != nil {
		return err
	}
	defer server.Kill()
	token := githubsim.Issuer{URL: github.URL}.Token(4711, "refs/heads/main")
	client, err := actionscache.New(token, "http://"+server.Addr+"/", true, actionscache.Opt{})
	if err != nil {
		return err
	}
	const key, size = "layer", 8 << 20
	if entry, err := client.Load(ctx, key); entry != nil || err != nil {
		return errors.Join(errors.New("the first build should have missed"), err)
	}
	fmt.Println("\n  The first build:  a miss, so it saves the layer")
	if err := client.Save(ctx, key, actionscache.NewBlob(make([]byte, size))); err != nil {
		return err
	}
	entry, err := client.Load(ctx, key)
	if entry == nil {
		return errors.Join(errors.New("the second build should have hit"), err)
	}
	var layer bytes.Buffer
	if err := entry.WriteTo(ctx, &layer); err != nil {
		return err
	}
	fmt.Printf("  The second build: a hit, with %d MiB\n", layer.Len()>>20)
	return d.paddock(ctx, key, "cache-server", "list", "4711", "--admin-addr="+server.AdminAddr)
}
