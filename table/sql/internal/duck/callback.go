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
void tarnScalar(void *, void *, void *);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"strings"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"
)

// newHandle returns a C pointer that stands for a Go value until DuckDB calls tarnForget with it.
func newHandle(value any) unsafe.Pointer {
	ptr := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(ptr) = cgo.NewHandle(value)
	return ptr
}

func handleValue[T any](ptr unsafe.Pointer) T { return (*cgo.Handle)(ptr).Value().(T) }

//export tarnForget
func tarnForget(ptr unsafe.Pointer) {
	if value, ok := handleValue[any](ptr).(interface{ release() }); ok {
		value.release()
	}
	(*cgo.Handle)(ptr).Delete()
	C.free(ptr)
}

// tableFunction is a table function of one database.
type tableFunction struct {
	name string
	db   *Database
}

// register makes a function that needs every argument, and a macro in front of it, as only those have defaults.
func (db *Database) register(conn api.Connection, f Function) error {
	anyType, inner := api.CreateLogicalType(api.TypeAny), api.CreateTableFunction()
	defer api.DestroyLogicalType(&anyType)
	defer api.DestroyTableFunction(&inner)
	api.TableFunctionSetName(inner, "tarn_"+f.Name)
	arguments := make([]string, len(f.Parameters))
	for i, parameter := range f.Parameters {
		arguments[i], _, _ = strings.Cut(parameter, " ")
		api.TableFunctionAddParameter(inner, anyType)
	}
	api.TableFunctionSetExtraInfo(inner, newHandle(tableFunction{f.Name, db}), C.tarnForget)
	api.TableFunctionSetBind(inner, C.tarnBind)
	api.TableFunctionSetInit(inner, C.tarnInit)
	api.TableFunctionSetLocalInit(inner, C.tarnInitThread)
	api.TableFunctionSetFunction(inner, C.tarnFill)
	api.TableFunctionSupportsProjectionPushdown(inner, true)
	if api.RegisterTableFunction(conn, inner) == api.StateError {
		return fmt.Errorf("it refuses the function %s", f.Name)
	}
	return runScript(conn, fmt.Sprintf("CREATE MACRO %s(%s) AS TABLE FROM tarn_%[1]s(%[3]s)",
		f.Name, strings.Join(f.Parameters, ", "), strings.Join(arguments, ", ")))
}

// scalarFunction fills a vector from a chunk of arguments, which may be NULL.
type scalarFunction func(arguments api.DataChunk, result api.Vector) error

func registerCasts(conn api.Connection) error {
	return errors.Join(
		registerScalar(conn, checkDepth, checkText(isShallow, errDeep), api.TypeBoolean, api.TypeVarchar),
		registerScalar(conn, checkStructure, checkText(hasNoVariant, errVariant), api.TypeBoolean, api.TypeVarchar),
		registerScalar(conn, checkFields, runCheckFields, api.TypeBoolean, api.TypeAny, api.TypeAny, api.TypeVarchar),
		registerScalar(conn, completeJSON, runCompleteJSON, api.TypeVarchar, api.TypeVarchar, api.TypeVarchar, api.TypeVarchar))
}

func registerScalar(conn api.Connection, name string, run scalarFunction, result api.Type, parameters ...api.Type) error {
	f, returned := api.CreateScalarFunction(), api.CreateLogicalType(result)
	defer api.DestroyScalarFunction(&f)
	defer api.DestroyLogicalType(&returned)
	api.ScalarFunctionSetName(f, name)
	for _, id := range parameters {
		t := api.CreateLogicalType(id)
		api.ScalarFunctionAddParameter(f, t)
		api.DestroyLogicalType(&t)
	}
	api.ScalarFunctionSetReturnType(f, returned)
	api.ScalarFunctionSetSpecialHandling(f) // it is given NULLs
	api.ScalarFunctionSetExtraInfo(f, newHandle(run), C.tarnForget)
	api.ScalarFunctionSetFunction(f, C.tarnScalar)
	if api.RegisterScalarFunction(conn, f) == api.StateError {
		return fmt.Errorf("it refuses the function %s", name)
	}
	return nil
}

//export tarnScalar
func tarnScalar(handle, arguments, result unsafe.Pointer) {
	defer leniently()()
	info := api.FunctionInfo{Ptr: handle}
	run := handleValue[scalarFunction](api.ScalarFunctionGetExtraInfo(info))
	if err := run(api.DataChunk{Ptr: arguments}, api.Vector{Ptr: result}); err != nil {
		api.ScalarFunctionSetError(info, err.Error())
	}
}

// replaceTables turns each name that DuckDB does not know into a call of a function.
func (db *Database) replaceTables(function string) {
	api.AddReplacementScan(db.handle, C.tarnReplace, newHandle(function), C.tarnForget)
}

//export tarnReplace
func tarnReplace(handle unsafe.Pointer, table *C.char, function unsafe.Pointer) {
	defer leniently()()
	info, name := api.ReplacementScanInfo{Ptr: handle}, api.CreateVarchar(C.GoString(table))
	defer api.DestroyValue(&name)
	api.ReplacementScanSetFunctionName(info, handleValue[string](function))
	api.ReplacementScanAddParameter(info, name)
}

// boundCall is one call of a table function in a query.
type boundCall struct {
	*Source
	conn *Conn
}

//export tarnBind
func tarnBind(handle unsafe.Pointer) {
	defer leniently()()
	info := api.BindInfo{Ptr: handle}
	f := handleValue[tableFunction](api.BindGetExtraInfo(info))
	var client api.ClientContext
	api.TableFunctionGetClientContext(info, &client)
	conn := f.db.conn(connectionID(client))
	if conn == nil {
		api.BindSetError(info, "a lake's table cannot be read from within this function")
		return
	}
	source, err := conn.bindCall(info, f.name)
	if err != nil {
		api.BindSetError(info, conn.report(err))
		return
	}
	api.BindSetBindData(info, newHandle(boundCall{source, conn}), C.tarnForget)
}

//export tarnInit
func tarnInit(handle unsafe.Pointer) {
	info := api.InitInfo{Ptr: handle}
	api.InitSetInitData(info, newHandle(newScan(info, handleValue[boundCall](api.InitGetBindData(info)))), C.tarnForget)
}

//export tarnInitThread
func tarnInitThread(handle unsafe.Pointer) {
	api.InitSetInitData(api.InitInfo{Ptr: handle}, newHandle(new(cursor)), C.tarnForget)
}

//export tarnFill
func tarnFill(handle, chunk unsafe.Pointer) {
	defer leniently()()
	info := api.FunctionInfo{Ptr: handle}
	s, at := handleValue[*scan](api.FunctionGetInitData(info)), handleValue[*cursor](api.FunctionGetLocalInitData(info))
	if err := s.fill(at, api.DataChunk{Ptr: chunk}); err != nil {
		api.FunctionSetError(info, s.conn.report(err))
	}
}
