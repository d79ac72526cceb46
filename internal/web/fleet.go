package web

import "github.com/paddock/paddock/internal/report/fleet"

// mostProblems leaves the pools in sight when much is wrong.
const mostProblems = 4

type fleetView struct {
	*fleet.Fleet
	// MoreProblems are folded away.
	Problems, MoreProblems []fleet.Problem
	// Teams has the pools of each namespace.
	Teams [][]*fleet.Pool
}

func readFleet(v *visit) (*fleetView, error) {
	all, err := fleet.Read(v.ctx(), v.Cluster, v.Namespace, v.now)
	if err != nil {
		return nil, err
	}
	problems := all.Problems(v.ctx(), v.Cluster)
	shown := min(len(problems), mostProblems)
	view := &fleetView{Fleet: all, Problems: problems[:shown], MoreProblems: problems[shown:]}
	for i, pool := range all.Pools {
		if i == 0 || pool.Namespace != all.Pools[i-1].Namespace {
			view.Teams = append(view.Teams, nil)
		}
		view.Teams[len(view.Teams)-1] = append(view.Teams[len(view.Teams)-1], pool)
	}
	return view, nil
}
