package controller

// Task is work that goes on outside a reconcile. Calls to GitHub are made
// this way, so that no number of them waiting on a slow host can occupy the workers.
type Task[T any] chan T

// Start runs work in the background, and calls done once its result can be taken.
func Start[T any](work func() T, done func()) Task[T] {
	task := make(Task[T], 1)
	go func() {
		task <- work()
		done()
	}()
	return task
}

// Take returns the result, once. It does not wait.
func (t Task[T]) Take() (result T, ok bool) {
	select {
	case result = <-t:
		return result, true
	default:
		return result, false
	}
}
