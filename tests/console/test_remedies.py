def test_a_missing_run_leads_to_the_list_of_runs_and_names_no_command(tab, hosted):
    tab.page.goto(f"{hosted.url}/runs/run_gone")
    tab.sees("You have no run 'run_gone'.")
    assert "wakeful runs" not in tab.page.get_by_role("main").inner_text()
    tab.press("See your runs", "link")
    tab.page.wait_for_url("**/activity")
    tab.faults[:] = [fault for fault in tab.faults if "status of 404" not in fault]  # Chromium logs these.
