package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/installation/uninstall"
)

func newUninstall() *cobra.Command {
	command := &cobra.Command{
		Use: "uninstall -n NAMESPACE [NAME]", Short: "Have the operator let go of everything before it is removed",
		Long: "Uninstall has the operator drain every pool, unregister the runners, delete the tokens and lift its " +
			"finalizers, and waits for that. It ends no job and deletes no pool, and it can be interrupted and run " +
			"again. Afterwards, delete what you installed. \"helm uninstall\" runs this command by itself.\n\n" +
			"NAME is that of the operator's Service, and defaults to paddock.",
		Args: cobra.MaximumNArgs(1),
	}
	u := uninstaller{target: addTarget(command)}
	undo := command.Flags().Bool("undo", false, "Have the operator serve the pools again.")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, name := command.Context(), append(args, "paddock")[0]
		u.output = command.OutOrStdout()
		if err := u.find(ctx, client.ObjectKey{Namespace: u.namespace, Name: name}); err != nil {
			return err
		}
		if *undo {
			return u.withdraw(ctx)
		}
		if err := u.ask(ctx); err != nil {
			return err
		}
		return u.await(ctx)
	}
	return command
}

type uninstaller struct {
	*target
	output  io.Writer
	service corev1.Service
	request *corev1.ConfigMap
}

func (u *uninstaller) find(ctx context.Context, service client.ObjectKey) error {
	if err := u.cluster.Get(ctx, service, &u.service); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no Service %s; find the operator's namespace and name with: "+
			"kubectl get deployments -A -l app.kubernetes.io/name=paddock", service)
	} else if err != nil {
		return err
	}
	optIn := u.service.Labels[v1alpha1.LabelOptIn]
	if optIn == "" {
		return fmt.Errorf("the Service %s lacks the label %s; if it is Paddock's, upgrade that installation first",
			service, v1alpha1.LabelOptIn)
	}
	system := &corev1.Namespace{}
	if err := u.cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	u.request = uninstall.NewRequest(&u.service, runnerpod.NewInstallation(system.UID, optIn))
	return nil
}

func (u *uninstaller) stored(ctx context.Context) (*corev1.ConfigMap, error) {
	return controller.Get[corev1.ConfigMap](ctx, u.cluster, client.ObjectKeyFromObject(u.request))
}

func (u *uninstaller) ask(ctx context.Context) error {
	stored, err := u.stored(ctx)
	if err != nil || uninstall.IsFor(stored, &u.service) {
		return err
	}
	if stored != nil {
		err = controller.Delete(ctx, u.cluster, stored)
	}
	return errors.Join(err, client.IgnoreAlreadyExists(u.cluster.Create(ctx, u.request)))
}

func (u *uninstaller) withdraw(ctx context.Context) error {
	err := u.cluster.Delete(ctx, u.request)
	if err == nil {
		fmt.Fprintln(u.output, "The operator serves its pools again.")
	} else if apierrors.IsNotFound(err) {
		fmt.Fprintln(u.output, "The operator has not been told to uninstall.")
	}
	return client.IgnoreNotFound(err)
}

// await outlasts trouble with the API server, since jobs can take days.
func (u *uninstaller) await(ctx context.Context) error {
	said := ""
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (isDone bool, _ error) {
		var news string
		switch stored, err := u.stored(ctx); {
		case err != nil:
			news = "Trying again: " + err.Error()
		case stored == nil:
			return false, errors.New("the uninstall has been undone")
		default:
			news, isDone = progress(stored)
		}
		if news != said {
			said = news
			fmt.Fprintln(u.output, text(news))
		}
		return isDone, nil
	})
	if wait.Interrupted(err) {
		return errors.New("the operator goes on draining; run this again to wait for it, or with --undo to stop it")
	}
	return err
}

func progress(request *corev1.ConfigMap) (news string, isDone bool) {
	switch left, isAnswered := uninstall.Left(request); {
	case !isAnswered:
		return "Waiting for the operator, which must be running to do this.", false
	case left != "":
		return "Waiting for " + left + ".", false
	default:
		return "The operator has let go of everything, and can be removed.", true
	}
}
