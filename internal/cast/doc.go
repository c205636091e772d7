// Package cast turns Arrow arrays, Go values and vectors into a column's type.
//
// A value is either kept or refused with a *fault.Row, whose Column the caller fills. Two things are not
// kept exactly: a fraction is rounded to the nearest value of a float column, and digits finer than a
// microsecond are cut unless the cast is exact. A time without a zone and an instant convert as UTC.
//
// Every input is first given its natural type, and Vector alone converts from there. So equal values come
// out equal, whatever they came as.
package cast
