package kinds

import "cmp"

// CompareStandIns orders a pool's replica sets by how fit they are to stand in for a refused template. One
// that is asked for no runner comes first, since it may be a rollout that has been undone. The newest comes last.
func CompareStandIns(a, b *Pool) int {
	return cmp.Or(cmp.Compare(min(a.Max, 1), min(b.Max, 1)),
		a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time))
}
