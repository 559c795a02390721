# A model of nested structs as Flux builds them, trained by hand.
#   julia train.jl [FAULTY_STEP]     one training
#   julia train.jl marks             three in one process, compared
include(joinpath(@__DIR__, "..", "..", "julia", "Traindiff.jl"))
using Random

struct Dense{F}
    weight::Matrix{Float32}
    bias::Vector{Float32}
    σ::F
end

struct Chain{T}
    layers::T
end

function gradients(model, x, y)
    first, last = model.layers
    hidden = first.σ.(first.weight * x .+ first.bias)
    error = last.weight * hidden .+ last.bias .- y
    back = (last.weight' * error) .* (1 .- hidden .^ 2)
    layer(delta, input) = (weight=delta * input', bias=vec(sum(delta; dims=2)), σ=nothing)
    return sum(abs2, error), (layers=(layer(back, x), layer(error, hidden)),)
end

function train(faulty_step=0)
    dense(from, to, σ) = Dense(randn(Float32, to, from), zeros(Float32, to), σ)
    model = Chain((dense(3, 5, tanh), dense(5, 2, identity)))
    optimizer = Dict(:rate => 0.01f0, :count => [0])
    Traindiff.begin!(model; optimizer)
    for step in 1:6
        x = randn(Float32, 3, 8)
        loss, gradient = gradients(model, x, x[1:2, :])
        rate = optimizer[:rate]
        # The weights are replaced, and the biases updated in place.
        model = Chain(map(model.layers, gradient.layers) do layer, g
            Dense(layer.weight - rate * g.weight, layer.bias .-= rate * g.bias, layer.σ)
        end)
        optimizer[:count] .+= 1
        step == faulty_step && (model.layers[2].weight[1, 4] += 1)
        GC.gc(false)
        Traindiff.step!(model; loss, gradient, optimizer, batch=x) || break
    end
end

if ARGS == ["marks"]
    for (label, faulty_step) in ("first" => 0, "second" => 0, "faulty" => 4)
        Random.seed!(1)
        Traindiff.mark(() -> train(faulty_step), label)
    end
    for other in ("second", "faulty")
        result = Traindiff.compare("first", other)
        println(result.verdict, " ", result.steps, " ", result.first_step, " ", result.first_name)
    end
else
    Traindiff.seed!()
    train(isempty(ARGS) ? 0 : parse(Int, ARGS[1]))
end
