package manifest

// KnownFeatures lets a test play a newer tarn.
var KnownFeatures = &knownFeatures
