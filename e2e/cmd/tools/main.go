// Command tools installs the named programs into the repository's bin folder.
package main

import (
	"context"
	"log"
	"os"

	"github.com/paddock/paddock/e2e/tools"
)

func main() {
	if err := tools.Install(context.Background(), os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}
