# @package _global_
wrappers:
  - _target_: gymnasium.wrappers.TransformObservation
    func: {_target_: operator.mul, _partial_: true, _args_: [1000]}
    observation_space: null
