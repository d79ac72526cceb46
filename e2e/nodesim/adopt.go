package nodesim

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// Adopt gives a kubelet to each Node with that label which another program makes, until the Node is removed.
func (n *Nodes) Adopt(label string) error {
	factory := informers.NewSharedInformerFactoryWithOptions(n.cluster, 0,
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = label }))
	_, err := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			name, _ := cache.ObjectToName(object)
			n.adopt(name.Name)
		},
		DeleteFunc: func(object any) {
			name, _ := cache.DeletionHandlingObjectToName(object)
			n.Lose(name.Name)
		},
	})
	factory.Start(n.ctx.Done())
	return err
}

func (n *Nodes) adopt(name string) {
	ctx := n.switchOn(name)
	patch, _ := json.Marshal(corev1.Node{Status: n.readyStatus()}) // Plain data always encodes.
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := n.cluster.CoreV1().Nodes().PatchStatus(ctx, name, patch)
		return apierrors.IsNotFound(err) || err == nil && n.keepLease(ctx, name) == nil, nil
	})
}
