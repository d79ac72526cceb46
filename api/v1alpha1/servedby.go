package v1alpha1

// AnnotationServedBy on an owner of runners says which installation answers for its FinalizerDrain.
const AnnotationServedBy = keyPrefix + "served-by"
