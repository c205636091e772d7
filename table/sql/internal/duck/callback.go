//go:build cgo

package duck

/*
#include <stdint.h>
#include <stdlib.h>

void tarnReplace(void *, char *, void *);
void tarnBind(void *);
void tarnInit(void *);
void tarnInitThread(void *);
void tarnFill(void *, void *);
void tarnForget(void *);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"
)

// lend returns a C pointer that stands for a Go value until DuckDB calls tarnForget with it.
func lend(value any) unsafe.Pointer {
	box := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(box) = cgo.NewHandle(value)
	return box
}

func lent[T any](box unsafe.Pointer) T { return (*cgo.Handle)(box).Value().(T) }

//export tarnForget
func tarnForget(box unsafe.Pointer) {
	if held, ok := lent[any](box).(interface{ release() }); ok {
		held.release()
	}
	(*cgo.Handle)(box).Delete()
	C.free(box)
}

// registered is a table function of one database.
type registered struct {
	Function
	db *Database
}

// register makes an overload for each number of arguments, as the C API has no optional ones.
func (db *Database) register(conn api.Connection, f Function) error {
	anyType := api.CreateLogicalType(api.TypeAny)
	defer api.DestroyLogicalType(&anyType)
	for count := f.Least; count <= f.Most; count++ {
		overload := api.CreateTableFunction()
		api.TableFunctionSetName(overload, f.Name)
		for range count {
			api.TableFunctionAddParameter(overload, anyType)
		}
		for _, name := range f.Named {
			api.TableFunctionAddNamedParameter(overload, name, anyType)
		}
		api.TableFunctionSetExtraInfo(overload, lend(registered{f, db}), C.tarnForget)
		api.TableFunctionSetBind(overload, C.tarnBind)
		api.TableFunctionSetInit(overload, C.tarnInit)
		api.TableFunctionSetLocalInit(overload, C.tarnInitThread)
		api.TableFunctionSetFunction(overload, C.tarnFill)
		api.TableFunctionSupportsProjectionPushdown(overload, true)
		state := api.RegisterTableFunction(conn, overload)
		if api.DestroyTableFunction(&overload); state == api.StateError {
			return fmt.Errorf("it refuses the function %s with %d arguments", f.Name, count)
		}
	}
	return nil
}

// replaceTables turns each name that DuckDB does not know into a call of a function.
func (db *Database) replaceTables(function string) {
	api.AddReplacementScan(db.handle, C.tarnReplace, lend(function), C.tarnForget)
}

//export tarnReplace
func tarnReplace(handle unsafe.Pointer, table *C.char, function unsafe.Pointer) {
	info, name := api.ReplacementScanInfo{Ptr: handle}, api.CreateVarchar(C.GoString(table))
	defer api.DestroyValue(&name)
	api.ReplacementScanSetFunctionName(info, lent[string](function))
	api.ReplacementScanAddParameter(info, name)
}

// bound is one call of a table function in a query.
type bound struct {
	*Source
	conn *Conn
}

//export tarnBind
func tarnBind(handle unsafe.Pointer) {
	info := api.BindInfo{Ptr: handle}
	f := lent[registered](api.BindGetExtraInfo(info))
	var client api.ClientContext
	api.TableFunctionGetClientContext(info, &client)
	conn := f.db.conn(connectionID(client))
	if conn == nil {
		api.BindSetError(info, "a lake's table cannot be read from within this function")
		return
	}
	source, err := conn.bindCall(info, f.Function)
	if err != nil {
		api.BindSetError(info, conn.report(err))
		return
	}
	api.BindSetBindData(info, lend(bound{source, conn}), C.tarnForget)
}

//export tarnInit
func tarnInit(handle unsafe.Pointer) {
	info := api.InitInfo{Ptr: handle}
	api.InitSetInitData(info, lend(newScan(info, lent[bound](api.InitGetBindData(info)))), C.tarnForget)
}

//export tarnInitThread
func tarnInitThread(handle unsafe.Pointer) {
	api.InitSetInitData(api.InitInfo{Ptr: handle}, lend(new(cursor)), C.tarnForget)
}

//export tarnFill
func tarnFill(handle, chunk unsafe.Pointer) {
	info := api.FunctionInfo{Ptr: handle}
	s, at := lent[*scan](api.FunctionGetInitData(info)), lent[*cursor](api.FunctionGetLocalInitData(info))
	if err := s.fill(at, api.DataChunk{Ptr: chunk}); err != nil {
		api.FunctionSetError(info, s.conn.report(err))
	}
}
