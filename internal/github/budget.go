package github

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// budget is a token bucket that parties share fairly. Its income goes in equal parts to those that
// have spent, so each is sure of its part however much another wants, and may use all that others leave.
// A party may spend while it is not in debt, because a request's cost is known only from its reply.
type budget struct {
	name string
	// count is what may be spent within period. A quarter of it is a burst, and the rest comes at a steady rate.
	count  func() float64
	period time.Duration

	mu          sync.Mutex
	at          time.Time
	burst, rate float64
	// spare is the part of the burst that is set aside for nobody.
	spare  float64
	purses map[party]*purse
}

type purse struct {
	balance float64
	usedAt  time.Time
	// refunded wakes the request that waits for the balance to recover.
	refunded chan struct{}
}

func newBudget(name string, count int, period time.Duration, options Options) *budget {
	return &budget{
		name: name, period: period, at: time.Now(), purses: map[party]*purse{},
		count: func() float64 { return float64(max(count, 1)) * options.portion() },
	}
}

// spend charges a party, or refunds it. Debt beyond the cap is forgiven, so that no pause grows without limit.
func (b *budget) spend(p party, amount float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.settle(p)
	if a.balance = max(a.balance-amount, -b.maxDebt()); amount < 0 && len(a.refunded) == 0 {
		a.refunded <- struct{}{}
	}
}

func (b *budget) refunds(p party) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settle(p).refunded
}

// take charges a party one, unless it is in debt.
func (b *budget) take(p party) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.settle(p)
	if a.balance < 0 {
		return false
	}
	a.balance--
	return true
}

// debt is how long a party needs to pay off what it owes, if the others go on as they are.
func (b *budget) debt(p party) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	owed, earners := max(-b.settle(p).balance, 0), 0.0
	for _, a := range b.purses {
		if a.balance < b.reserve() {
			earners++
		}
	}
	return time.Duration(owed * earners / b.rate * float64(time.Second))
}

// isExhausted reports whether a party's debt is at the cap.
func (b *budget) isExhausted(p party) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settle(p).balance-1 < -b.maxDebt()
}

// maxDebt is the income of a twelfth of the period. It always covers the dearest request.
func (b *budget) maxDebt() float64 { return max(b.burst/4, pointsPerWrite) }

// reserve is what each party can save up. Together the reserves are half of the burst.
func (b *budget) reserve() float64 { return (b.burst - 1) / 2 / float64(len(b.purses)) }

// settle shares out the income since the last call, and returns the party's purse.
func (b *budget) settle(p party) *purse {
	now, count := time.Now(), b.count()
	burst := max(count/4, 1)
	// The burst grows at the start, and when a standby comes to lead.
	income := b.spare + b.rate*now.Sub(b.at).Seconds() + burst - b.burst
	b.at, b.burst, b.rate = now, burst, max(count-burst, count/2)/b.period.Seconds()

	if b.purses[p] == nil {
		b.purses[p] = &purse{refunded: make(chan struct{}, 1)}
	}
	b.purses[p].usedAt = now
	maps.DeleteFunc(b.purses, func(_ party, a *purse) bool {
		return a.balance >= 0 && now.Sub(a.usedAt) > b.period
	})
	// The richest go first, so that what they have no room for goes to the rest.
	purses := slices.SortedFunc(maps.Values(b.purses), func(x, y *purse) int {
		return cmp.Compare(y.balance, x.balance)
	})
	for i, a := range purses {
		balance := min(a.balance+income/float64(len(purses)-i), b.reserve())
		a.balance, income = balance, max(income-(balance-a.balance), 0)
	}
	b.spare = min(income, (burst-1)/2)
	return b.purses[p]
}
