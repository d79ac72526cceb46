package why

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model/job"
)

// This file has the two usual mistakes in a runs-on, which the nearest label would not explain.

const (
	selfHosted = "self-hosted"
	setLabels  = "a scale set has only its name and the labels that its pool lists"
)

// explainHabit reports whether a scale set lacks only labels that other runners give themselves, and then says so.
func (a *Answer) explainHabit(serving []*candidate, j *job.Job) bool {
	isOwn := func(label string) bool {
		return !slices.Contains([]string{selfHosted, "linux", "x64"}, strings.ToLower(label))
	}
	i := slices.IndexFunc(serving, func(pool *candidate) bool {
		lacking := pool.lacks(j.Labels)
		return pool.found.Config.InScaleSet() && len(lacking) > 0 && !slices.ContainsFunc(lacking, isOwn)
	})
	if i < 0 {
		return false
	}
	pool := serving[i]
	config, lacking := pool.found.Config, some(pool.lacks(j.Labels))
	a.Pool = pool.key.String()
	a.say("pool %s lacks %s: %s", a.Pool, lacking, setLabels)
	a.block(NoSuchLabel, "write runs-on: %s in the workflow, or add %s to spec.%s: %s", config.ScaleSetName, lacking,
		config.Spelling("labels"), pool.found.EditCommand())
	return true
}

// explainMissingSize reports whether a label names a pool without one of its sizes, and then lists those.
func (a *Answer) explainMissingSize(serving []*candidate, j *job.Job) bool {
	sizes := keep(serving, func(pool *candidate) bool {
		return pool.found.SizeOf() != "" && slices.ContainsFunc(pool.lacks(j.Labels), func(label string) bool {
			return strings.EqualFold(label+"-"+pool.found.Config.Size, pool.runsOn())
		})
	})
	if len(sizes) == 0 {
		return false
	}
	first := sizes[0].found
	sizes = keep(sizes, func(pool *candidate) bool {
		return pool.found.Namespace == first.Namespace && pool.found.SizeOf() == first.SizeOf()
	})
	a.Pool = first.Namespace + "/" + first.SizeOf()
	a.say("pool %s has sizes, and runs-on names none of them", a.Pool)
	a.block(NoSuchLabel, "write one of these in runs-on: %s", distinct(sizes, (*candidate).runsOn))
	return true
}

// runsOn is the label that only this size of a pool has.
func (c *candidate) runsOn() string {
	if c.found.Config.InScaleSet() {
		return c.found.Config.ScaleSetName
	}
	return c.found.Name
}
