"""
Records a Julia training for traindiff. Copy this file, and `include` it.

    Traindiff.seed!()                                 # the launcher's seed, if it has one
    Traindiff.begin!(model)                           # before the first update
    for batch in data
        loss, (gradient,) = Flux.withgradient(m -> f(m, batch), model)
        Flux.update!(optimizer, model, gradient)
        Traindiff.step!(model; loss, gradient, optimizer) || break
    end

A model is any nesting of structs, tuples, named tuples, vectors and dicts around arrays. The final
state is taken at exit, or by `finish!`. Outside the launcher and outside a `mark`, the calls do
nothing.

    Traindiff.mark(train, "first"); Traindiff.mark(train, "second")
    Traindiff.compare("first", "second").verdict == :identical
"""
module Traindiff

import Libdl
import Random

const BATCH, LOSS, GRADIENT, PARAMETER, BUFFER, OPTIMIZER = Int32.((1, 3, 4, 5, 6, 7))
const STOP = 1

# traindiff_tensor of traindiff.h
struct CTensor
    struct_size::Csize_t
    name::Ptr{UInt8}
    dtype::Ptr{UInt8}
    data::Ptr{Cvoid}
    shape::Ptr{Int64}
    strides::Ptr{Int64}
    ndim::Int32
    kind::Int32
    device::Int32
    device_index::Int32
end

# traindiff_comparison of marks.h
struct CComparison
    struct_size::Csize_t
    steps::Int64
    first_step::Int64
    first_name::Ptr{UInt8}
    first_kind::Ptr{UInt8}
    max_abs::Cdouble
    text::Ptr{UInt8}
    json::Ptr{UInt8}
end

const library = Ref{Ptr{Cvoid}}(C_NULL)
const registered = Dict{Tuple{Int32,String},Array}()  # keeps alive what the recorder reads
const trees = Dict{Int32,Any}()                       # as last given, for the final state

function library_path()
    beside_agent = [joinpath(dirname(entry), "libtraindiff.so")
                    for entry in split(get(ENV, "PYTHONPATH", ""), ':') if endswith(entry, "/agent")]
    program = Sys.which("traindiff")
    beside_program = isnothing(program) ? String[] :
        [joinpath(dirname(dirname(realpath(program))), "lib", "traindiff", "libtraindiff.so")]
    paths = filter(isfile, [beside_agent; beside_program])
    isempty(paths) && error("libtraindiff.so was not found; put the traindiff program on PATH")
    return first(paths)
end

function symbol(name::Symbol)
    if library[] == C_NULL
        library[] = Libdl.dlopen(library_path())
        atexit(() -> finish!())  # A hook that takes an argument would be given the exit code.
    end
    return Libdl.dlsym(library[], name)
end

call(name::Symbol) = ccall(symbol(name), Cint, ())
fail(reason) = ccall(symbol(:traindiff_fail), Cvoid, (Cstring,), reason)

function checked(status)
    status < 0 && error(unsafe_string(ccall(symbol(:traindiff_last_error), Cstring, ())))
    return status
end

"Whether this process is being recorded."
active() = (library[] != C_NULL || haskey(ENV, "TRAINDIFF_RECORDING")) && call(:traindiff_active) != 0

"Seeds Julia's default generator with the launcher's seed for this rank, if the profile has one."
function seed!()
    haskey(ENV, "TRAINDIFF_SEED") || return
    Random.seed!(ccall(symbol(:traindiff_seed), UInt64, (UInt64,), 0))
    return
end

const Opaque = Union{AbstractString,Symbol,Module,Type,IO,Task,Random.AbstractRNG,Ptr}

members(x::Union{Tuple,AbstractArray}) =
    [string(i) => x[i] for i in eachindex(x) if x isa Tuple || isassigned(x, i)]
members(x::AbstractDict) = sort!([string(key) => value for (key, value) in x]; by=first)
members(x::AbstractSet) = Pair{String,Any}[]
members(x) = [string(name) => getfield(x, name) for name in fieldnames(typeof(x)) if isdefined(x, name)]

"""
The arrays and floats in `tree` with their paths, as "layers.1.weight". A tied array comes once.
Integers outside arrays, such as a stride, configure a layer and are left out.
"""
function leaves(tree, path="", found=Pair{String,Any}[], seen=Base.IdSet{Any}())
    if ismutable(tree)
        tree in seen && return found
        push!(seen, tree)
    end
    if tree isa Union{AbstractArray{<:Number},AbstractFloat,Complex}
        push!(found, (isempty(path) ? "value" : path) => tree)
    elseif !(tree isa Union{Opaque,Number})
        for (name, member) in members(tree)
            leaves(member, isempty(path) ? name : "$path.$name", found, seen)
        end
    end
    return found
end

dense(x::Array) = x
dense(x::Number) = fill(x)
dense(x) = Array(x)  # a view, a transpose, a sparse matrix, or an array on a device

function dtype_of(T)
    T == Bool && return "bool"
    T <: Complex && real(T) in (Float32, Float64) && return "complex$(8 * sizeof(T))"
    return isprimitivetype(T) ? lowercase(string(nameof(T))) : string(T)
end

# Julia's arrays are column-major; the strides let the recorder index them as Julia does.
function described(work, kind, name, array::Array)
    dtype, shape, steps = dtype_of(eltype(array)), Int64[size(array)...], Int64[strides(array)...]
    GC.@preserve name dtype array shape steps work(Ref(CTensor(
        sizeof(CTensor), pointer(name), pointer(dtype), pointer(array), pointer(shape),
        pointer(steps), ndims(array), kind, 0, 0)))
end

function observe(kind, tree, prefix="")
    for (name, value) in leaves(tree, prefix)
        described(kind, name, dense(value)) do tensor
            ccall(symbol(:traindiff_observe), Cint, (Ptr{CTensor}, Csize_t), tensor, 1)
        end
    end
end

# An update may have replaced any array, so the trees are walked anew each time.
function register(; given...)
    kinds = (model=PARAMETER, buffers=BUFFER, optimizer=OPTIMIZER)
    for (word, tree) in given
        isnothing(tree) || (trees[kinds[word]] = tree)
    end
    before = copy(registered)
    empty!(registered)
    for kind in kinds, (name, value) in leaves(get(trees, kind, nothing))
        array = registered[kind, name] = dense(value)
        # A vector can move and keep its identity.
        pop!(before, (kind, name), nothing) === array && !(array isa Vector) && continue
        described(kind, name, array) do tensor
            ccall(symbol(:traindiff_register), Cint, (Ptr{CTensor},), tensor)
        end
    end
    if haskey(trees, PARAMETER) && !any(key -> key[1] == PARAMETER, keys(registered))
        error("a $(typeof(trees[PARAMETER])) holds no array or float to record")
    end
    for (kind, name) in keys(before)
        ccall(symbol(:traindiff_forget), Cint, (Int32, Cstring), kind, name)
    end
end

# An error in here ends the recording, never the training.
function guarded(work)
    active() || return 0
    try
        return work()
    catch failure
        failure isa InterruptException && rethrow()
        fail("the Julia module failed: " * sprint(showerror, failure))
        return 0
    end
end

"Records step 0. `buffers` is state that is not trained, such as Lux's `st`."
function begin!(model; buffers=nothing, optimizer=nothing)
    guarded() do
        register(; model, buffers, optimizer)
        call(:traindiff_begin)
    end
    return
end

"Ends a step, after its update. False when the launcher wants the training to stop."
function step!(model; loss=nothing, gradient=nothing, batch=nothing, buffers=nothing, optimizer=nothing)
    return STOP != guarded() do
        observe(BATCH, batch, "batch")
        observe(LOSS, loss, "loss")
        observe(GRADIENT, gradient)
        register(; model, buffers, optimizer)
        call(:traindiff_end_step)
    end
end

"Records the final state. Give it the model if that was replaced after the last step."
function finish!(model=nothing; buffers=nothing, optimizer=nothing)
    guarded() do
        register(; model, buffers, optimizer)
        call(:traindiff_finish)
    end
    empty!(registered)
    empty!(trees)
    return
end

"Records the training that `train()` does, under `label`, and returns its result."
function mark(train, label::AbstractString)
    checked(ccall(symbol(:traindiff_mark_begin), Cint, (Cstring,), label))
    empty!(registered)
    empty!(trees)
    try
        return train()
    catch failure
        fail("the marked training was ended by $(typeof(failure))")
        rethrow()
    finally
        finish!()
        checked(call(:traindiff_mark_end))
    end
end

"""
Compares two marked trainings. `verdict` is :identical, :different or :inconclusive; `first_step`
is nothing where no step differs; `text` and `json` are the reports of `traindiff diff`.
"""
function compare(a::AbstractString, b::AbstractString)
    result = Ref(CComparison(sizeof(CComparison), 0, 0, C_NULL, C_NULL, 0, C_NULL, C_NULL))
    verdict = checked(ccall(symbol(:traindiff_compare_marks), Cint,
                            (Cstring, Cstring, Ptr{CComparison}), a, b, result))
    found = result[]
    return (verdict=(:identical, :different, :inconclusive)[verdict + 1], steps=found.steps,
            first_step=found.first_step < 0 ? nothing : found.first_step,
            first_name=unsafe_string(found.first_name), first_kind=unsafe_string(found.first_kind),
            max_abs=found.max_abs, text=unsafe_string(found.text), json=unsafe_string(found.json))
end

end
