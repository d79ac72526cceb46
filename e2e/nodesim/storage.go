package nodesim

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// StorageClass is the default class, and the only one that is provisioned.
const StorageClass = "standard"

// Provision gives each claim of the class a volume from source, until ctx ends. The real controllers bind it.
func Provision(
	ctx context.Context, cluster kubernetes.Interface, source func(volume string) corev1.PersistentVolumeSource,
) error {
	_, classErr := cluster.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name: StorageClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner: "paddock.test/simulated",
	}, metav1.CreateOptions{})
	volumes := cluster.CoreV1().PersistentVolumes()
	provision := func(object any) {
		claim, _ := object.(*corev1.PersistentVolumeClaim)
		if claim.Spec.VolumeName != "" || ptr.Deref(claim.Spec.StorageClassName, "") != StorageClass {
			return
		}
		name := "pvc-" + string(claim.UID)
		_, _ = volumes.Create(ctx, &corev1.PersistentVolume{ // The resync tries again.
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PersistentVolumeSpec{
				StorageClassName: StorageClass, AccessModes: claim.Spec.AccessModes,
				Capacity: claim.Spec.Resources.Requests,
				ClaimRef: &corev1.ObjectReference{
					Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
				},
				PersistentVolumeSource: source(name),
				// A local volume must say where it is.
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists},
					}}},
				}},
			},
		}, metav1.CreateOptions{})
	}
	factory := informers.NewSharedInformerFactory(cluster, 5*time.Second)
	_, err := factory.Core().V1().PersistentVolumeClaims().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: provision, UpdateFunc: func(_, claim any) { provision(claim) },
		DeleteFunc: func(object any) {
			if claim, ok := object.(*corev1.PersistentVolumeClaim); ok {
				_ = volumes.Delete(ctx, "pvc-"+string(claim.UID), metav1.DeleteOptions{})
			}
		},
	})
	factory.Start(ctx.Done())
	return errors.Join(classErr, err)
}
