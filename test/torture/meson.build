program = executable('test-torture', 'actions.c', 'chance.c', 'ledger.c', 'oracle.c', 'rounds.c',
                     dependencies: [test_support, cc.find_library('rt')])
foreach suffix, environment : with_and_without_membarrier
  test('torture/rounds' + suffix, program, env: environment, suite: 'torture',
       kwargs: test_defaults)
endforeach
